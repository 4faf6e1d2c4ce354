import csv
import gzip
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tabq
from tabq import TabqError
from tabq.problems.sources import open_model

HEADER = "state,action,next_state,probability,reward,done"
ROWS = ["a,stay,a,1,0.5,0", "a,go,b,0.75,0,0", "a,go,a,0.25,-1.5,0", "b,go,a,1,1234.5,1"]
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"
# At gamma 0.5, V(b) = 1234.5 and V(a) = 0.75 * 0.5 * V(b) + 0.25 * (-1.5 + 0.5 * V(a)).
VALUES = {"a": (0.375 * 1234.5 - 0.375) / 0.875, "b": 1234.5}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="model.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def values(source, **options):
    best = tabq.solve(source, gamma=0.5, **options)
    return pytest.approx(dict(zip(best.states, best.values, strict=True)))


def headed(header):
    return CLEAN.replace(HEADER, header)


UNTIDY = {
    "clean": CLEAN,
    "short names": headed("s,a,sp,p,r,terminal"),
    "camel case": headed("State,Action,NextState,Probability,Reward,Done"),
    "craam": headed('"idstatefrom","idaction","idstateto","probability","reward","done"'),
    "gym": headed("obs,action,next_obs,prob,reward,terminated"),
    "spaces and units": headed("STATE, Action ,Next State,Probability,Reward ($),done"),
    "reversed": "\n".join(",".join(row.split(",")[::-1]) for row in [HEADER, *ROWS]),
    "extra columns": "\n".join([f",{HEADER},s", *(f'7,{row},"x,\ny"' for row in ROWS)]),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "decimal commas": GERMAN,
    "points for thousands": GERMAN.replace("1234", "1.234"),
    "commas for thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "dollars": CLEAN.replace("1234.5", '"$1,234.50"').replace("-1.5", "-$1.50"),
    "accounting": CLEAN.replace("0.5", " $ 0.50 ").replace("-1.5", " $ (1.50)"),
    "euros": GERMAN.replace("1234,5", "1.234,50\u00a0€").replace("-1,5", "-1,50 €"),
    "stray spaces": CLEAN.replace(",", " ,  "),
    "empty rows": "\n\n" + CLEAN.replace("\n", "\n\n,,,,,\n  \n"),
    "title": 'Our model, 2nd try\n"a, b and c",,,,,,,,,,\n\n' + CLEAN,
    "title over semicolons": "sep=;\nstate and action, by hand\n" + GERMAN,
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators on rows": HEADER + "\n" + ",,,\n".join(ROWS),
    "words for flags": CLEAN.replace(",0\n", ",No\n").replace(",1\n", ",TRUE\n"),
    "shares": CLEAN.replace("0.75", "75%").replace("0.25", "1/4").replace("-", "\u2212"),
}


@pytest.mark.parametrize("form", UNTIDY)
def test_a_file_as_people_save_it_gives_the_worked_answer(saved, form):
    assert values(saved(UNTIDY[form])) == VALUES


def test_labels_that_differ_in_case_stay_apart_where_both_have_rows(saved):
    path = saved(CLEAN.replace("\nb,", "\nA,").replace(",b,", ",A,"))
    assert values(path) == {"a": VALUES["a"], "A": VALUES["b"]}
    assert tabq.solve(path, gamma=0.5, start="A").value == pytest.approx(VALUES["b"])


def test_every_container_gives_the_worked_answer(saved, tmp_path):
    frame = pd.read_csv(saved(CLEAN))
    frame.to_parquet(tmp_path / "model.parquet")
    with pd.ExcelWriter(tmp_path / "model.xlsx") as book:
        pd.DataFrame({"Read me": ["see the next sheet"]}).to_excel(book, sheet_name="notes")
        frame.astype({"done": bool}).to_excel(book, startrow=3, startcol=2, index=False)
    sources = [
        tmp_path / "model.parquet",
        tmp_path / "model.xlsx",
        saved(gzip.compress(CLEAN.encode()), "model.csv.gz"),
        saved(CLEAN, "model.txt"),
        saved(CLEAN, "it's [a] model*.CSV"),
        frame,
        frame.set_index(["state", "action"]),
        frame.astype({"state": "category", "reward": object}),
        pl.from_pandas(frame),
        pl.from_pandas(frame).lazy(),
        pa.Table.from_pandas(frame),
    ]
    saved("not this one", "it's a model.CSV")
    for source in sources:
        assert values(source) == VALUES


def test_two_sheets_of_tables_need_a_choice(tmp_path):
    book = openpyxl.Workbook()
    for sheet, text in ((book.active, CLEAN.replace("1234", "9")), (book.create_sheet("B"), CLEAN)):
        for row in csv.reader(text.splitlines()):
            sheet.append(row)
    book.save(tmp_path / "two.xlsx")
    with pytest.raises(TabqError, match="'Sheet', 'B' each hold a table"):
        open_model(tmp_path / "two.xlsx")
    assert values(tmp_path / "two.xlsx", sheet="b") == VALUES


def test_other_names_can_be_mapped(saved):
    path = saved(headed("wear,move,then,odds,gain,done"))
    text = "state=wear,action=Move,next-state=then,probability=odds,reward=gain"
    assert values(path, columns=text) == VALUES
    assert values(path, columns=dict(part.split("=") for part in text.split(","))) == VALUES


@pytest.mark.parametrize("separator", [",", ";", " "])
def test_columns_with_no_header_go_by_position(saved, separator):
    path = saved("\n".join(ROWS).replace(",", separator))
    with pytest.raises(TabqError, match="--columns state=1,action=2"):
        open_model(path)
    columns = "state=1,action=2,next_state=3,probability=4,reward=5,done=6"
    assert values(path, columns=columns) == VALUES
    assert values(saved(CLEAN), columns=columns) == VALUES


def test_a_first_row_of_numbers_is_data_unless_it_counts_the_columns(saved):
    columns = "state=1,action=2,next_state=3,probability=4,reward=5"
    assert values(saved("5,4,3,1,2\n3,4,5,1,2\n"), columns=columns) == {3: 4, 5: 4}
    path = saved("0,1,2,3,4\na,go,a,1,2\n")
    assert values(path, columns="state=0,action=1,next_state=2,probability=3,reward=4") == {"a": 4}
    with pytest.raises(TabqError, match="could be a header or data"):
        open_model(path, columns=columns)


def test_a_state_may_span_columns(saved):
    path = saved("x,y,action,next_y,next_x,p,r\n0,a,go,b,0,1,1\n0,b,go,b,1.0,1,2\n")
    for options in ({}, {"columns": "state=x+y"}, {"columns": {"state": ["x", "y"]}}):
        assert values(path, **options) == {(0, "a"): 2, (0, "b"): 2, (1, "b"): 0}
    assert open_model(path, start="0,b").start.tolist() == [0, 1, 0]


def test_the_default_start_and_the_ending_states_are_reported(saved):
    path = saved("s,a,sp,p,r\nnew,go,old,1,1\nold,go,olf,1,2\n")
    mdp = open_model(path)
    assert (mdp.states, mdp.start.tolist()) == (["new", "old", "olf"], [0.5, 0.5, 0])
    report = repr(tabq.solve(path))
    assert "end the episode: 'olf'" in report and "uniform" in report
    assert "uniform" not in repr(tabq.solve(path, start="old"))
    assert open_model(path, start="new=0.25, old=0.75").start.tolist() == [0.25, 0.75, 0]
    with pytest.raises(TabqError, match="'used' is not one of the states"):
        open_model(path, start="used")


def test_costs_are_minimised_and_a_pair_without_rows_is_not_allowed(saved):
    path = saved("s,a,sp,p,cost\nx,bus,y,1,3\nx,taxi,end,1,9\ny,walk,end,1,1\n")
    best = tabq.solve(path, gamma=1, start="x")
    assert (best.act("x"), best.summary()["cost"], best.summary()["value"]) == ("bus", 4, -4)
    assert best.allowed.sum() == 3


@pytest.mark.parametrize(
    ("typed", "labels"),
    [
        (["007", "7", "NA", "null", "nan", "3", "3.0"], None),
        (["1", "2", "1000000000000", str(2**70 + 1)], [1, 2, 10**12, 2**70 + 1]),
        (["0.5", "1e+05", "-2"], [-2, 0.5, 100_000]),
        (["'); DROP TABLE cells; --", "[red]x", "=1+1", "@a", "\x1b[2J", 'q"q', "é,\n中"], None),
    ],
)
def test_labels_survive_and_the_exported_table_reads_back(tmp_path, typed, labels):
    with (tmp_path / "in.csv").open("w", newline="", encoding="utf-8") as file:
        rows = ([x, a, x, 1, n * (a == x)] for n, x in enumerate(typed) for a in ("-", x))
        csv.writer(file).writerows([["s", "a", "sp", "p", "r"], *rows])
    best = tabq.solve(tmp_path / "in.csv", out=tmp_path / "q.csv")
    assert list(best.states) == (labels or typed)
    assert "\x1b" not in repr(best)
    with (tmp_path / "q.csv").open(encoding="utf-8") as file:
        assert not any(cell[0] in "=@" for row in csv.reader(file) for cell in row)
    graded = tabq.grade(tmp_path / "in.csv", tmp_path / "q.csv")
    assert (graded.q == best.q).all() and (graded.policy == best.policy).all()


def test_3_and_3_point_0_are_one_state(saved):
    mdp = open_model(saved("s,a,sp,p,r\n3,0,4.0,1,1\n4,0.0,3.0,0.5,1\n4,0,end,0.5,1\n"))
    assert (list(mdp.states), list(mdp.actions)) == ([3, 4, "end"], [0])


def test_coordinates_with_commas_stay_apart(saved):
    mdp = open_model(saved("s;a;sp;p;r\n1,1;go;1,10;1;0,5\n1,10;go;1,0;1;0,5\n"))
    assert mdp.states == ["1,1", "1,10", "1,0"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("a,go,b", "a,,b"), "row 3, column 'action': the cell is empty"),
        ("Title\n\n" + CLEAN + "\nTotal,,,3,9,\n", "row 9, column 'action': the cell is empty"),
        (CLEAN.replace("-1.5", "NaN"), "row 4, column 'reward': 'NaN' is not a usable number"),
        (CLEAN.replace("0.5", "£1").replace("-1.5", "$2"), r"row 4, column 'reward': '\$2'"),
        (CLEAN.replace("-1.5", "1$2"), r"row 4, column 'reward': '1\$2' is not"),
        ('s,a,sp,p,r\nx,y,z,1,"$1,234"', r"row 2, column 'r': '\$1,234' could be read in two"),
        (CLEAN.replace("go,b", "go,B"), "row 3, column 'next_state': 'B' .* from 'b' only in"),
        (CLEAN.replace("go,b", "Go,b"), "add up to 0.75.*'Go' and 'go' differ only in letter case"),
        (CLEAN.replace("5,1\n", "5,maybe\n"), "row 5, column 'done': 'maybe' is not true"),
        (CLEAN.replace("0.75", "0,75"), "row 3: it has more cells"),
        (CLEAN.replace("-1.5,0", "-1.5"), "row 4, column 'done': the cell is empty"),
        (CLEAN.replace("0.75", "0.65"), r"'a', action 'go' \(rows 3, 4\).* add up to 0.9,"),
        (CLEAN.replace("0.75", "1.25").replace("0.25", "-0.25"), r"rows 3, 4\): -0.25 is not"),
        (CLEAN + "\n".join(ROWS), "add up to 2, not 1.*several models"),
        (CLEAN + CLEAN, "row 6, column 'probability'"),
        (CLEAN.replace("a,go,b", '"a,go,b'), "row 3 has a stray quote"),
        (GERMAN.replace("0,5", "0.5"), "row 3, column 'probability': '0,75' could be read in two"),
        ('s,a,sp,p,r\nx,y,z,1,"1,234"', "row 2, column 'r': '1,234' could be read in two"),
        (headed("state,action,next_state,probability,gain,done"), "no reward column.*'gain'"),
        (headed("state,action,next_state,probability,reward,cost"), "both a reward and a cost"),
        (headed("state,action,next_state,probability,reward,Reward"), "could each be the reward"),
        ("s,a,r,sp\n1,2,3,4", "no probability column.*tabq fit"),
        (HEADER, "no rows"),
        ("", "it is empty"),
    ],
)
def test_a_fault_is_named_with_its_place(saved, content, message):
    with pytest.raises(TabqError, match=rf"model\.csv.*{message}"):
        open_model(saved(content))


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.csv.gz", "a.xls"])
def test_a_damaged_container_is_a_clear_error(saved, name):
    with pytest.raises(TabqError, match=name):
        open_model(saved(CLEAN, name))


def test_a_missing_value_in_a_frame_is_an_error(saved):
    frame = pd.read_csv(saved(CLEAN))
    frame.loc[2, "reward"] = float("nan")
    for source in (frame, pl.from_pandas(frame, nan_to_null=False)):
        with pytest.raises(TabqError, match="data frame, row 3, column 'reward'"):
            open_model(source)


JUNK = [*"\",;\t\n\r \x00'%/-.e0", "\u00a0", "nan", "inf", "1e999", "9" * 400, "state", "\udcff"]


@settings(derandomize=True, max_examples=80, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.sampled_from([CLEAN, GERMAN]),
    st.lists(
        st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 3), st.sampled_from(JUNK)), max_size=4
    ),
)
def test_generated_damage_gives_a_model_with_every_row_or_a_clear_error(saved, text, edits):
    for place, removed, added in edits:
        place = len(text) - place
        text = text[:place] + added + text[place + removed :]
    path = saved(text.encode(errors="surrogateescape"))
    try:
        mdp = open_model(path)
    except TabqError as error:
        assert "model.csv" in str(error) or "state" in str(error)
        assert "Error" not in str(error)
    else:
        assert len(mdp.reward) == len(ROWS)


def test_the_command_line_solves_the_example(command):
    example = Path(__file__).parents[3] / "examples" / "machine.csv"
    printed = command("solve", example, "--start", "good", "--gamma", "0").stdout
    assert "Optimal cost" in printed and "broken    replace   200" in printed
