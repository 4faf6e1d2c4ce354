import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tabq
from tabq import TabqError
from tabq.problems.sources import open_model

CHOICE = "state;action;next_state;probability;cost\nworn;replace;end;{};{}\nworn;repair;end;1;{}\n"


def model(tmp_path, text):
    (tmp_path / "model.csv").write_text(text, encoding="utf-8")
    return open_model(tmp_path / "model.csv")


def chain(states, next_states, **more):
    return pd.DataFrame({"s": states, "a": "go", "sp": next_states, "p": 1, "r": 1} | more)


@pytest.mark.parametrize(
    ("cells", "costs"),
    [
        (("1", "1.200", "850,5"), [1200, 850.5]),
        (("1", "1.200", "850.5"), [1.2, 850.5]),
        (("1.000", "1.200", "850"), [1.2, 850]),
        (("1", "1.200.000", "1.200"), [1_200_000, 1200]),
    ],
)
def test_other_numbers_settle_what_a_point_means(tmp_path, cells, costs):
    assert (-model(tmp_path, CHOICE.format(*cells)).reward).tolist() == costs


def test_a_point_that_may_mark_thousands_is_a_question(tmp_path):
    euros = CHOICE.format(1, "1.200 €", "850 €").replace(";", "\t")
    for text in (CHOICE.format(1, "1.200", 850), euros):
        with pytest.raises(TabqError, match=r"row 2, column 'cost': '1\.200.*in two ways"):
            model(tmp_path, text)


def test_a_matrix_follows_the_same_rules(tmp_path):
    path = tmp_path / "q.csv"
    path.write_text('0,0,850.5,"1,200"\n0,0,0,1\n0,0,0,0\n')
    assert tabq.grade("S.G\n", path).q[0].tolist() == [0, 0, 850.5, 1200]
    for text in ('0,0,850,"1,200"\n0,0,0,1\n0,0,0,0\n', "0;0;850;1.200\n0;0;0;1\n0;0;0;0\n"):
        path.write_text(text)
        with pytest.raises(TabqError, match=r"row 1, column 4: '1.200' could be read in two"):
            tabq.grade("S.G\n", path)


def workbook(tmp_path, row, stored=b"<v />", on_load=b"1"):
    """With what other programs store as a formula's result."""
    book = openpyxl.Workbook()
    book.active.append(["s", "a", "sp", "p", "r", "remark"])
    book.active.append(row)
    book.save(tmp_path / "made.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "made.xlsx") as made,
        zipfile.ZipFile(tmp_path / "model.xlsx", "w") as changed,
    ):
        for name in made.namelist():
            part = made.read(name).replace(b"<v></v>", b"<v />").replace(b"<v/>", b"<v />")
            part = part.replace(b'OnLoad="1"', b'OnLoad="%s"' % on_load)
            changed.writestr(name, part.replace(b"<v />", stored))
    return tmp_path / "model.xlsx"


def test_a_formula_counts_only_once_it_is_calculated(tmp_path):
    row = ["x", "go", "end", 1, "=2*3"]
    for stored in (b"<v />", b"<v>0</v>"):
        with pytest.raises(TabqError, match=r"row 2, column 'r': its formula was never calc"):
            open_model(workbook(tmp_path, row, stored))
    assert open_model(workbook(tmp_path, row, b"<v>6</v>")).reward.tolist() == [6]
    assert open_model(workbook(tmp_path, row, b"<v>0</v>", b"0")).reward.tolist() == [0]
    assert open_model(workbook(tmp_path, ["x", "go", "end", 1, 5, "=A1"])).reward.tolist() == [5]


def test_what_stands_for_a_missing_value_is_not_a_state(tmp_path):
    with pytest.raises(TabqError, match="row 2, column 'sp': #N/A is a spreadsheet's error"):
        open_model(workbook(tmp_path, ["x", "go", "#N/A", 1, 5]))
    with pytest.raises(TabqError, match="row 2, column 's': #REF! is"):
        model(tmp_path, "s,a,sp,p,r\n#REF!,go,x,1,1\n")
    with pytest.raises(TabqError, match="row 2, column 's': the array was saved with"):
        model(tmp_path, chain([np.zeros(2000)], ["end"]).to_csv(index=False))


@pytest.mark.parametrize("cell", ['  "y, z"', '"y, z"  ', '   "y, z" ', '\t"y, z"'])
def test_spaces_round_a_quoted_cell_are_not_part_of_it(tmp_path, cell):
    text = f's,a,sp,p,r\nx,go,{cell},1,1\n"y, z",go,end,1,1\n'
    assert model(tmp_path, text).states == ["x", "y, z", "end"]
    assert model(tmp_path, text.replace(", z", "")).states == ["x", "y", "end"]


def test_long_arrays_stay_apart_and_equal_tuples_meet(tmp_path):
    one, other = np.eye(2000)[[1000, 1001]]
    assert open_model(chain([one, other], [other, one])).next_state.tolist() == [1, 0]
    mixed = chain([(0, 1), (np.int64(1), 0.0)], [np.array([1.0, 0]), [False, 1]])
    assert open_model(mixed).states == ["(0, 1)", "(1, 0)"]
    lists = chain([[0, 1], [1, 0]], [[1.0, 0.0], [0.0, 1.0]])
    lists.to_parquet(tmp_path / "lists.parquet")
    mixed.assign(sp=[np.array([1.0, 0]), "(0,1)"]).to_csv(tmp_path / "mixed.csv")
    files = (tmp_path / "lists.parquet", tmp_path / "mixed.csv")
    for source in (*files, pl.from_pandas(lists), pa.Table.from_pandas(lists)):
        assert open_model(source).next_state.tolist() == [1, 0]
        assert tabq.solve(source).act((1, 0)) == "go"
    assert len(open_model(chain([((1, 2), (3, 4, 5))], [((1, 2, 3), (4, 5))])).states) == 2
    with pytest.raises(TabqError, match="holds an object"):
        open_model(chain([object()], ["end"]))


def test_1_point_1_and_1_point_10_are_two_names_unless_a_column_pads(tmp_path):
    mdp = model(tmp_path, "s,a,sp,p,r\n1.1,go,1.2,1,1\n1.2,go,1.10,1,1\n")
    assert mdp.states == ["1.1", "1.2", "1.10"] and "two names" in mdp.notes[0]
    assert model(tmp_path, "s,a,sp,p,r\n1.1,go,1.25,1,1\n1.25,go,1.10,1,1\n").states == [1.1, 1.25]


def test_cut_columns_are_states_and_unused_columns_may_hold_anything():
    cut = pd.cut([1, 7, 7, 1], [0, 5, 10])
    odd = {
        "month": pd.period_range("2020-01", periods=2, freq="M"),
        "complex": [1j, 2j],
        "half": np.ones(2, np.float16),
        "band": cut[:2],
        "sparse": pd.arrays.SparseArray([0, 1.5]),
        "info": [{"a": object()}, b"\xff"],
    }
    best = tabq.solve(chain(cut[:2], cut[2:], **odd))
    assert list(best.states) == ["(0, 5]", "(5, 10]"] and best.act(cut[1]) == "go"
    plain = chain([0, 1], [1, 0])
    objects = pl.Series("thing", [object(), object()], dtype=pl.Object)
    halves = pa.array(np.ones(2, np.float16))
    left_out = open_model(pl.from_pandas(plain).with_columns(objects)).notes
    assert "Columns left out: 'thing'." in left_out
    assert (
        "thing" in open_model(pa.Table.from_pandas(plain).append_column("thing", halves)).measures
    )


GAMBLE = [
    ["a", "safe", "end", 1, 50],
    ["a", "gamble", "end", "0,5", 1.125],
    ["a", "gamble", "out", "0,5", 2.375],
]


def test_a_typed_number_keeps_its_value_beside_a_text_with_a_comma(tmp_path):
    frame = pd.DataFrame(GAMBLE, columns=["s", "a", "sp", "p", "r"])
    frame.to_excel(tmp_path / "model.xlsx", index=False)
    frame.astype({"p": str}).to_parquet(tmp_path / "model.parquet")
    others = (
        tmp_path / "model.xlsx",
        tmp_path / "model.parquet",
        frame.assign(r=frame.r.map(Decimal)),
    )
    for source in (frame, *others, pl.from_pandas(frame.astype({"p": str}))):
        assert open_model(source).reward.tolist() == [50, 1.125, 2.375]
    matrix = pd.DataFrame([[1.125, "0,5"], [2.375, -1]], ["x", "y"], ["x", "y"])
    matrix.to_excel(tmp_path / "matrix.xlsx")
    for source in (matrix, tmp_path / "matrix.xlsx"):
        assert open_model(source).reward.tolist() == [1.125, 0.5, 2.375]


def test_a_date_is_no_amount():
    with pytest.raises(TabqError, match="row 1, column 'r': '2024-01-02"):
        open_model(chain(["a"], ["b"], r=pd.to_datetime(["2024-01-02"])))


@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_mark_that_shows_only_far_down_holds_for_the_whole_file(tmp_path, separator):
    rows = [f"{n};go;end;1;{r}" for n, r in enumerate(["1.200", *["7"] * 1500, "0,5"])]
    text = "\n".join(["s;a;sp;p;r", *rows]).replace(";", separator)
    assert model(tmp_path, text).reward[[0, -1]].tolist() == [1200, 0.5]


def test_the_whole_file_shows_its_encoding(tmp_path):
    rows = "".join(f"{n},go,end,1,1\n" for n in range(5000))
    for encoding in ("cp1252", "utf-16"):
        (tmp_path / "model.csv").write_text(f"s,a,sp,p,r\n{rows}0,é,end,1,1\n", encoding)
        assert open_model(tmp_path / "model.csv").actions == ["go", "é"]


@pytest.mark.parametrize("seed", range(8))
def test_numbers_read_back_in_any_country_and_encoding(tmp_path, seed):
    """DuckDB reads UTF-8 and Python reads the rest, so this holds the two to one answer."""
    rng = np.random.default_rng(seed)
    amounts = [0.5, *(rng.integers(-(10**7), 10**7, 20) / 1000).tolist()]
    marks = str.maketrans(".,", ",." if seed % 2 else ".,")
    cells = [format(amount, "," if seed % 4 > 1 else "").translate(marks) for amount in amounts]
    frame = chain(range(len(cells)), "end", r=cells)
    for encoding in ("utf-8", "utf-16"):
        frame.to_csv(tmp_path / "model.csv", sep=";,"[seed // 4], index=False, encoding=encoding)
        assert open_model(tmp_path / "model.csv").reward.tolist() == amounts


@pytest.mark.parametrize(
    ("reward", "fault"),
    [(1.2e200, "too large"), ("1.2e200", "too large"), ("2.5%", "not a usable number")],
)
def test_only_a_doubtful_mark_is_blamed_on_the_decimal_mark(reward, fault):
    with pytest.raises(TabqError, match=f"row 1, column 'r': .* is {fault}"):
        open_model(chain(["a"], ["b"], r=[reward]))
