"""The ways in which a column of text can be read. Two files agree if they have a way in common."""

import re
from collections.abc import Collection
from datetime import date

EMPTY, TEXT = ("any",), ("text",)
DAY_FIRST, MONTH_FIRST = "dmy", "mdy"
# In a column that has a type, these stand for no value. In a column of text they are text.
NULL_WORDS = frozenset(["NULL", "null", "Null", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "\\N"])
# How a column's numbers are written, where it is not plainly.
COMMA, GROUPED = "comma", "grouped"
_TYPES = {"bool": "BOOL", "int": "INT64", "float": "FLOAT64", "time": "TIME"}
_DATES = ("date", DAY_FIRST, MONTH_FIRST)
_MOMENTS = tuple(f"{each} time" for each in _DATES)
_WHOLE = r"-?(?:0|[1-9]\d{0,18})"
_CLOCK = r"(?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?"
_MOMENT = re.compile(
    rf"(\d{{1,4}})([-/.])(\d\d?)\2(\d{{1,4}})([ T]{_CLOCK}(?: ?(?:Z|UTC)|[+-]\d\d(?::?\d\d)?)?)?", re.A
)


def _all_like(pattern: str) -> re.Pattern[str]:
    """Makes a pattern for many values that each end in a line break.

    One match for a whole column is far quicker.
    """
    return re.compile(f"(?:(?:{pattern})\n)*+", re.A)


_BOOLS, _INTS, _DIGITS, _TIMES = map(_all_like, ("(?i:true|false)", _WHOLE, r"\d+", _CLOCK))
_FLOATS = _all_like(rf"(?:{_WHOLE}(?:\.\d*)?|-?\.\d+)(?:[eE][+-]?\d{{1,3}})?")
_WITH_COMMA = _all_like(rf"(?:{_WHOLE}|-?[1-9]\d{{0,2}}(?:[. \xa0\u202f]\d{{3}})+)(?:,\d+)?")
_WITH_GROUPS = _all_like(rf"(?:{_WHOLE}|-?[1-9]\d{{0,2}}(?:,\d{{3}})+)(?:\.\d+)?")


def is_ambiguous(ways: tuple[str, ...]) -> bool:
    """Its dates could have the day or the month first."""
    return ways[:2] in (_DATES[1:], _MOMENTS[1:])


def type_of(ways: tuple[str, ...]) -> str:
    if is_ambiguous(ways):
        return "STRING"
    return _TYPES.get(ways[0]) or (
        "DATE" if ways[0] in _DATES else "TIMESTAMP" if ways[0] in _MOMENTS else "STRING"
    )


def _lines(values: Collection[str]) -> str:
    joined = "\n".join(values) + "\n"
    return joined if joined.count("\n") == len(values) else "text\n"


def number_styles(values: Collection[str]) -> set[str]:
    """Returns the number styles that fit all the values. "" is the plain one."""
    lines = _lines(values)
    if "." not in lines and "," not in lines:
        return set()
    patterns = {"": _FLOATS, COMMA: _WITH_COMMA} | ({GROUPED: _WITH_GROUPS} if "," in lines else {})
    return {style for style, pattern in patterns.items() if pattern.fullmatch(lines)}


def ways_of(values: Collection[str], *, style: str = "", date_order: str = "") -> tuple[str, ...]:
    """`values` are stripped, and none is empty or a null word."""
    if not values:
        return EMPTY
    lines = _lines(values)
    if style:
        return ("float",) if ("," if style == COMMA else ".") in lines else ("int", "float")
    is_code = bool(_DIGITS.fullmatch(lines))
    if _INTS.fullmatch(lines):
        if all(len(each) < 19 or abs(int(each)) < 2**63 for each in values):
            return ("int", "float", *(["digits"] if is_code else []))
    elif not is_code and _FLOATS.fullmatch(lines):
        return ("float",)
    if is_code:
        return ("digits",)
    if _BOOLS.fullmatch(lines):
        return ("bool",)
    return ("time",) if _TIMES.fullmatch(lines) else date_ways(values, date_order) or TEXT


def date_ways(values: Collection[str], date_order: str = "") -> tuple[str, ...]:
    orders, has_time = set(_DATES), False
    for value in values:
        if not (parts := _MOMENT.fullmatch(value)) or not (
            orders := orders & _orders_of(*parts.groups()[:4])
        ):
            return ()
        has_time |= bool(parts[5])
    if date_order in orders and "date" not in orders:
        orders = {date_order}
    fitting = [each for each in _DATES if each in orders]
    return (*([] if has_time else fitting), *(f"{each} time" for each in fitting))


def _orders_of(first: str, separator: str, middle: str, last: str) -> set[str]:
    if len(first) == 4:
        # The year first is understood whatever the order of the other dates.
        return set(_DATES) if len(last) < 3 and separator != "." and _is_date(first, middle, last) else set()
    if len(last) != 4 or len(first) > 2:
        return set()
    # Nobody writes the month first with dots.
    tried = {DAY_FIRST: (middle, first)} | ({} if separator == "." else {MONTH_FIRST: (first, middle)})
    return {order for order, month_and_day in tried.items() if _is_date(last, *month_and_day)}


def _is_date(*parts: str) -> bool:
    try:
        date(*map(int, parts))
    except ValueError:
        return False
    return True
