"""The ways in which a column of text can be read. Two files agree if they have a way in common."""

import contextlib
import itertools
import re
from collections.abc import Collection
from datetime import date, datetime
from decimal import Decimal

EMPTY, TEXT = ("any",), ("text",)
DAY_FIRST, MONTH_FIRST = "dmy", "mdy"
# In a column that has a type, these stand for no value. In a column of text they are text.
NULL_WORDS = frozenset(["NULL", "null", "Null", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "\\N"])
# How a column's numbers are written, where it is not plainly.
COMMA, GROUPED = "comma", "grouped"
# The decimal mark that is no COMMA.
POINT = "point"
# Numbers with more digits than a float keeps, and dates with the name of their month.
EXACT, NAMED = "exact", "named"
NAMED_FORMATS = ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y")
_TYPES = {"bool": "BOOL", "int": "INT64", "float": "FLOAT64", EXACT: "NUMERIC", "time": "TIME", NAMED: "DATE"}
_DIGITS_OF_A_FLOAT = 15
_FITS_NUMERIC = re.compile(r"-?\d{0,29}(\.\d{0,9})?")
_NAMED_DATE = re.compile(r"(\d\d?[ -][a-z]{3,9}|[a-z]{3,9} \d\d?,?)[ -]\d{4}", re.I | re.A)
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
    if "," in lines:
        return _styles_of(lines)
    return _styles_of(lines) - {GROUPED} if "." in lines else set()


def _styles_of(lines: str) -> set[str]:
    patterns = {"": _FLOATS, COMMA: _WITH_COMMA, GROUPED: _WITH_GROUPS}
    return {style for style, pattern in patterns.items() if pattern.fullmatch(lines)}


def as_plain_number(text: str, style: str) -> str:
    if style == COMMA:
        return re.sub("[. \xa0\u202f]", "", text).replace(",", ".")
    return text.replace(",", "") if style else text


def survives_as_float(number: str) -> bool:
    """Says whether a float has all of these digits, as it does if it was a float that was printed."""
    if len(number) <= _DIGITS_OF_A_FLOAT or repr(float(number)) == number:
        return True
    written = Decimal(number)
    digits = len("".join(map(str, written.as_tuple().digits)).rstrip("0")) or 1
    return Decimal(f"{float(number):.{digits - 1}e}") == written


def ways_of_numbers(values: Collection[str]) -> tuple[str, ...]:
    if all(map(survives_as_float, values)):
        return ("float",)
    return (EXACT,) if all(map(_FITS_NUMERIC.fullmatch, values)) else TEXT


def shared_ways(one: tuple[str, ...], other: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the ways in which the values of two columns can be read together."""
    shared = tuple(each for each in one if each in other)
    are_numbers = all({"float", EXACT} & set(each) for each in (one, other))
    return (*shared, EXACT) if are_numbers and not {"float", EXACT} & set(shared) else shared


def ways_of(values: Collection[str], *, style: str = "", date_order: str = "") -> tuple[str, ...]:
    """`values` are stripped, and none is empty or a null word."""
    if not values:
        return EMPTY
    lines = _lines(values)
    if style:
        plain = (
            ways_of({as_plain_number(each, style) for each in values}) if style in _styles_of(lines) else TEXT
        )
        return tuple(each for each in plain if each != "digits") or TEXT
    is_code = bool(_DIGITS.fullmatch(lines))
    if _INTS.fullmatch(lines):
        if all(len(each) < 19 or abs(int(each)) < 2**63 for each in values):
            return ("int", *ways_of_numbers(values), *(["digits"] if is_code else []))
    # Without a point or a sign anywhere, 12E3 is a code.
    elif _FLOATS.fullmatch(lines) and re.search(r"\.|[eE][+-]", lines):
        return ways_of_numbers(values)
    if is_code:
        return ("digits",)
    if _BOOLS.fullmatch(lines):
        return ("bool",)
    return ("time",) if _TIMES.fullmatch(lines) else date_ways(values, date_order) or TEXT


def date_ways(values: Collection[str], date_order: str = "") -> tuple[str, ...]:
    if all(map(_is_named_date, values)):
        return (NAMED,)
    days, has_time = set(), False
    for parts in map(_MOMENT.fullmatch, values):
        if not parts:
            return ()
        days.add(parts.group(1, 2, 3, 4))
        has_time |= bool(parts[5])
    orders = set(_DATES).intersection(*itertools.starmap(_orders_of, days))
    if date_order in orders and "date" not in orders:
        orders = {date_order}
    fitting = [each for each in _DATES if each in orders]
    return (*([] if has_time else fitting), *(f"{each} time" for each in fitting))


def _is_named_date(text: str) -> bool:
    for written in NAMED_FORMATS if _NAMED_DATE.fullmatch(text) else ():
        with contextlib.suppress(ValueError):
            return bool(datetime.strptime(f"{text} +0000", f"{written} %z"))
    return False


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
