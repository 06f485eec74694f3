"""FORMAT_DATE, PARSE_DATE and their like. DuckDB lacks some format codes, and parses more loosely."""

import re

from sqlglot import exp

from quality_app.engine.translation.rewriter import Call, rewrites, text_literal, with_names
from quality_app.engine.translation.times import local_time, typed

_SPELT_OUT = {
    "%T": "%H:%M:%S",
    "%R": "%H:%M",
    "%D": "%m/%d/%y",
    "%x": "%m/%d/%y",
    "%h": "%b",
}
_SPELT_OUT_TO_PARSE = _SPELT_OUT | {"%F": "%Y-%m-%d"}
_PIECE = re.compile(r"%(?:E(?:\d|\*))?E?.?|\s+|.", re.S)
_PRINTED_ALIKE = "ymdHIMSpjAaBbUWVuw%"
_PRINTED = {
    "%Y": "CAST(year(local) AS VARCHAR)",
    "%F": "if(year(local) > 9999, '+', '') || strftime(local, '%Y-%m-%d')",
    "%E4Y": "strftime(local, '%Y')",
    "%G": "printf('%04d', isoyear(local))",
    "%Q": "CAST(quarter(local) AS VARCHAR)",
    "%e": "printf('%2d', day(local))",
    "%E*S": "rtrim(rtrim(strftime(local, '%S.%f'), '0'), '.')",
    "%E0S": "strftime(local, '%S')",
    **{f"%E{digits}S": f"strftime(local, '%S.%f')[:{digits + 3}]" for digits in range(1, 7)},
    "%s": "CAST(CAST(floor(epoch(date_trunc('second', utc))) AS BIGINT) AS VARCHAR)",
    "%z": "printf('%s%02d%02d', if(ahead < 0, '-', '+'), abs(ahead) // 60, abs(ahead) % 60)",
    "%Ez": "printf('%s%02d:%02d', if(ahead < 0, '-', '+'), abs(ahead) // 60, abs(ahead) % 60)",
}
_MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_WEEKDAYS = "mon(?:day)?|tue(?:sday)?|wed(?:nesday)?|thu(?:rsday)?|fri(?:day)?|sat(?:urday)?|sun(?:day)?"
# The codes that read a number: the part of a time that each gives, and its most digits.
_NUMBERS = {
    "%Y": ("year", 4),
    "%E4Y": ("year", 4),
    "%y": ("short_year", 2),
    "%m": ("month", 2),
    "%d": ("day", 2),
    "%e": ("day", 2),
    "%j": ("day_of_year", 3),
    "%H": ("hour", 2),
    "%I": ("clock_hour", 2),
    "%M": ("minute", 2),
    "%S": ("second", 2),
}
_MONTH_NAME = "month_name", f"(?i:({'|'.join(f'{each[:3]}(?:{each[3:]})?' for each in _MONTHS)}))"
_WORDS = {
    "%b": _MONTH_NAME,
    "%B": _MONTH_NAME,
    "%a": ("weekday", f"(?i:({_WEEKDAYS}))"),
    "%A": ("weekday", f"(?i:({_WEEKDAYS}))"),
    "%p": ("half", "([aApP][mM])"),
    "%z": ("offset", r"([+-](?:0\d|1[0-4])(?:[0-5]\d)?)"),
    "%Ez": ("offset", r"([Zz]|[+-](?:0\d|1[0-4])(?::?[0-5]\d)?)"),
    "%E*S": ("second", r"(\d\d?(?:\.\d+)?)"),
    **{f"%E{digits}S": ("second", rf"(\d\d?(?:\.\d{{1,{digits}}}|$))") for digits in range(1, 7)},
}


def _pieces(call: Call, spelt_out: dict[str, str]) -> list[str]:
    written = _PIECE.findall(call.literal("format"))
    return _PIECE.findall("".join(spelt_out.get(piece, piece) for piece in written))


@rewrites(exp.TimeToStr)
def _printed(call: Call) -> str:
    parts, plain = [], ""
    for piece in _pieces(call, _SPELT_OUT):
        if piece in _PRINTED:
            if plain:
                parts.append(f"strftime(local, {text_literal(plain)})")
            parts.append(_PRINTED[piece])
            plain = ""
        elif piece[0] != "%" or (len(piece) == 2 and piece[1] in _PRINTED_ALIKE):
            plain += piece
        else:
            raise call.refusal(f" with {piece}")
    call.gives("STRING")
    sql = " || ".join(
        [*parts, f"strftime(local, {text_literal(plain)})" if plain else "if(local IS NULL, NULL, '')"]
    )
    # Before 1900 a zone may be ahead of UTC by odd seconds, which BigQuery does not print.
    ahead = "(epoch_us(exact) - epoch_us(utc)) // 60000000"
    sql = with_names(with_names(sql, local="utc + to_minutes(ahead)"), ahead=ahead)
    return with_names(sql, utc=local_time(call), exact=local_time(call, zone=call.arg("zone")))


def _pattern(call: Call) -> tuple[str, list[str]]:
    """Returns a regular expression for the format, and the part of a time that each of its groups holds."""
    pieces, pattern = _pieces(call, _SPELT_OUT_TO_PARSE), ""
    parts: list[str] = []
    for piece, following in zip(pieces, [*pieces[1:], ""], strict=False):
        if piece in _NUMBERS:
            part, digits = _NUMBERS[piece]
            # BigQuery takes all the digits that fit, and never hands one back to the next code.
            fewest = digits if following in _NUMBERS or following.endswith("S") else 1
            written = rf"{' ?' if piece == '%e' else ''}(\d{{{fewest},{digits}}})"
        elif piece in _WORDS:
            part, written = _WORDS[piece]
        elif piece[0] != "%" or piece == "%%":
            part, written = "", r"\s*" if piece.isspace() else re.escape(piece[0])
        else:
            raise call.refusal(f" with {piece}")
        if part in parts:
            raise call.refusal(f" with {piece} twice")
        pattern += written
        if part:
            parts.append(part)
    return rf"^\s*{pattern}\s*$", parts


def _moment(parts: list[str]) -> tuple[str, str]:
    """Returns the time that the parts in `found` make, and the condition that they make one."""
    number = {each: f"TRY_CAST(found.{each} AS INTEGER)" for each in parts}
    year, month, hour = number.get("year", "1970"), number.get("month", "1"), number.get("hour", "0")
    minute, second = (
        number.get("minute", "0"),
        "TRY_CAST(found.second[:9] AS DECIMAL(9, 6))" if "second" in parts else "0",
    )
    checks = [f"{hour} < 24", f"{minute} < 60", f"{second} < 61"]
    if "short_year" in parts:
        year = f"(({number['short_year']} + 31) % 100 + 1969)"
    if "month_name" in parts:
        month = f"list_position({[each[:3] for each in _MONTHS]}, lower(found.month_name[:3]))"
    if "clock_hour" in parts:
        checks.append(f"{number['clock_hour']} BETWEEN 1 AND 12")
        afternoon = "if(lower(found.half) = 'pm', 12, 0)" if "half" in parts else "0"
        hour = f"({number['clock_hour']} % 12 + {afternoon})"
    day = f"TRY_CAST(printf('%04d-%d-%d', {year}, {month}, {number.get('day', '1')}) AS DATE)"
    if "day_of_year" in parts:
        day = f"({day} + {number['day_of_year']} - 1)"
        checks.append(f"year({day}) = {year}")
    # A leap second is read as the first second of the next minute.
    since_midnight = (
        f"({hour} * 3600 + {minute} * 60) * 1000000::BIGINT + CAST(least({second}, 60) * 1000000 AS BIGINT)"
    )
    moment = f"(CAST({day} AS TIMESTAMP) + to_microseconds({since_midnight}))"
    if "offset" in parts:
        digits = "rpad(regexp_replace(found.offset, '\\D', '', 'g'), 4, '0')"
        minutes = f"(CAST({digits}[:2] AS INTEGER) * 60 + CAST({digits}[3:] AS INTEGER))"
        moment = f"({moment} - to_minutes(if(found.offset[1] = '-', -1, 1) * {minutes}))"
    return moment, " AND ".join(["found.whole <> ''", *checks])


@rewrites(exp.StrToDate, exp.StrToTime, exp.ParseDatetime, exp.ParseTime)
def _parsed(call: Call) -> str:
    kind = {"strtodate": "DATE", "strtotime": "TIMESTAMP", "parsetime": "TIME"}.get(call.node.key, "DATETIME")
    pattern, parts = _pattern(call)
    of_the_clock = {"hour", "clock_hour", "minute", "second", "half"}
    fitting = {"DATE": set(parts).isdisjoint(of_the_clock), "TIME": of_the_clock.issuperset(parts)}
    if not fitting.get(kind, True) or ("offset" in parts and kind != "TIMESTAMP"):
        raise call.refusal(f" with a code that is no part of a {kind}")
    call.arg("default_year")
    moment, is_valid = _moment(parts)
    found = f"regexp_extract(text, {text_literal(f'({pattern})')}, {['whole', *parts]})"
    local = with_names(f"CASE WHEN {is_valid} THEN {moment} END", found=found)
    written = "".join(_pieces(call, _SPELT_OUT_TO_PARSE))
    if "%Y" in written and not re.search("%[^YmdHMSb]", written):
        # DuckDB's own parser is several times faster, and right for a value that prints back as it came.
        prints_back = f"strftime(quick, {text_literal(written)}) = text"
        quick = f"try_strptime(text, {text_literal(written)})"
        local = with_names(f"CASE WHEN {prints_back} THEN quick ELSE {local} END", quick=quick)
    checked = call.unless("parsed IS NULL AND text IS NOT NULL", "a value does not fit the format", "parsed")
    zone = call.arg("zone")
    sql = with_names(with_names(checked, parsed=local), text=call["this"])
    return typed(call, kind, sql, None if "offset" in parts else zone)
