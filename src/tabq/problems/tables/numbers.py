"""Numbers as spreadsheets write them: 0.5, 0,5, 1,234.5, 50%, 1/2, $2 and ($2)."""

import re
from collections.abc import Sequence

from tabq.problems.tables.sources import Connection

AMBIGUOUS = (
    "could be read in two ways, as the file does not keep to one decimal mark. "
    "Write numbers with a point, and without thousands separators"
)
CURRENCIES = "$€£¥₹"


def currency(database: Connection, columns: Sequence[str]) -> str | None:
    """The one sign that the first rows' amounts carry. Any other then makes its cell unusable."""
    head = database.sql(f"SELECT concat({', '.join(columns)}) FROM cells LIMIT 1000").fetchall()
    amounts = "".join(text for (text,) in head if not any(map(str.isalpha, text)))
    return next((letter for letter in amounts if letter in CURRENCIES), None)


def without_currency(column: str, sign: str) -> str:
    """SQL for an amount's text as a plain number's. Accountants put a loss in brackets."""
    gap = f"[{_SPACES}]*"
    before, after = f"^{gap}([-\u2212(]?){gap}[{sign}]{gap}", f"{gap}[{sign}]{gap}([)]?){gap}$"
    text = f"regexp_replace({column}, '{before}|{after}', '\\1\\2')"
    return f"regexp_replace(trim({text}), '^[(](.*)[)]$', '-\\1')"


def decimal_mark(database: Connection, columns: Sequence[str], separator: str | None) -> str:
    """A point or a comma, by the numbers that have only one reading; "?" if they leave it open."""
    marks = f"""
        SELECT bool_or({_proves(".", ",")}), bool_or({_proves(",", ".")}), bool_or('.' IN text)
        FROM (SELECT trim(unnest([{", ".join(columns)}]), ' %') AS text FROM cells)
        WHERE regexp_full_match(text, '[-+\u2212]?[0-9., \u00a0\u202f]*[0-9]([eE][-+]?[0-9]+)?')
    """
    point, comma, any_point = database.sql(marks).fetchall()[0]
    if bool(point) != bool(comma):
        return "." if point else ","
    return "," if separator == ";" and not any_point else "?"


def expression(column: str, mark: str, is_share: bool) -> str:
    """SQL for a column's numbers, with NaN for whatever is not one."""
    text = f"replace(trim({column}), '\u2212', '-')"
    text = f"if(regexp_full_match({text}, '{_grouped(_SPACES, '.,')}'), {_without(text)}, {text})"
    if mark != "?":
        group = "," if mark == "." else "."
        is_grouped = f"regexp_full_match({text}, '{_grouped(group, mark)}')"
        text = f"replace(if({is_grouped}, replace({text}, '{group}', ''), {text}), '{mark}', '.')"
    plain = f"if('.' IN {column}, NULL, replace({column}, ',', '.'))" if mark == "," else column
    ways = [_cast(plain), _cast(text)]  # the quick way first
    if is_share:
        above, below = (_cast(f"regexp_extract({text}, '^(.*)/(.*)$', {n})") for n in (1, 2))
        ways += [_cast(f"regexp_extract({text}, '^(.*)%$', 1)") + " / 100", f"{above} / {below}"]
    return f"coalesce({', '.join(ways)}, 'NaN'::DOUBLE)"


def is_ambiguous(text: str) -> bool:
    return re.fullmatch(r"[\d.]*,[\d.]+", text.strip(f"-+%(){_SPACES}{CURRENCIES}")) is not None


_SPACES = " \u00a0\u202f"


def _grouped(group: str, mark: str) -> str:
    return f"[-+\u2212]?[1-9][0-9]{{0,2}}([{group}][0-9]{{3}})+([{mark}][0-9]*)?"


def _proves(mark: str, other: str) -> str:
    """1.5 and 1,234,567 show that the mark is a point. 1.234 shows nothing."""
    has_mark = f"'{mark}' IN text AND NOT regexp_full_match(text, '{_grouped(mark, other)}')"
    return f"({has_mark}) OR regexp_full_match(text, '[-+]?[0-9]+([{other}][0-9]{{3}}){{2,}}')"


def _without(text: str) -> str:
    return f"regexp_replace({text}, '[{_SPACES}]', '', 'g')"


def _cast(text: str) -> str:
    return f"try_cast({text} AS DOUBLE)"
