"""Dates and times. Each is brought to a local time, worked on as that, and given its type again."""

import re

from sqlglot import exp

from quality_app.engine.translation.casts import DUCK_TYPES, from_text
from quality_app.engine.translation.rewriter import (
    Call,
    operand,
    rewrites,
    templates,
    text_literal,
    type_of,
    unchanged,
)

_MICROSECONDS = {"MICROSECOND": 1, "MILLISECOND": 10**3, "SECOND": 10**6, "MINUTE": 60 * 10**6}
_MICROSECONDS |= {"HOUR": 3600 * 10**6, "DAY": 86_400 * 10**6}
_MONTHS = {"MONTH": 1, "QUARTER": 3, "YEAR": 12}
_WEEKDAYS = ["SUNDAY", "MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY"]
_PARTS = {
    **{
        unit: f"{unit.lower()}($at)"
        for unit in (*_MONTHS, "DAY", "HOUR", "MINUTE", "SECOND", "DAYOFYEAR", "ISOYEAR")
    },
    "DAYOFWEEK": "(dayofweek($at) + 1)",
    "ISOWEEK": "week($at)",
    "MILLISECOND": "(millisecond($at) % 1000)",
    "MICROSECOND": "(microsecond($at) % 1000000)",
    "DATE": "CAST($at AS DATE)",
    "TIME": "CAST($at AS TIME)",
    "DATETIME": "$at",
}
_SHARED_FORMAT_CODES = "YymdHIMSpjAaBb%"

unchanged("WeekStart")
templates(
    {
        exp.DateFromParts: "make_date($year, $month, $day)",
        exp.TimeFromParts: "make_time($hour, $min, $sec)",
        exp.TimestampFromParts: "make_timestamp($year, $month, $day, $hour, $min, $sec)",
        exp.UnixMicros: "epoch_us(CAST($this AS TIMESTAMPTZ))",
        exp.UnixMillis: "epoch_ms(date_trunc('millisecond', CAST($this AS TIMESTAMPTZ)))",
        exp.UnixSeconds: "CAST(epoch(date_trunc('second', CAST($this AS TIMESTAMPTZ))) AS BIGINT)",
        exp.UnixDate: "(CAST($this AS DATE) - DATE '1970-01-01')",
        exp.DateFromUnixDate: "(DATE '1970-01-01' + CAST($this AS INTEGER))",
    }
)


def _offset(zone: exp.Expr) -> str | None:
    if match := re.fullmatch(r"(?:UTC)?([+-])(\d\d?)(?::(\d\d))?", zone.name if zone.is_string else ""):
        return f"to_minutes({match[1]}{int(match[2]) * 60 + int(match[3] or 0)})"
    return None


def _local(call: Call, key: str = "this", zone: exp.Expr | None = None) -> str:
    value, kind = call[key], call.type(key)
    if kind == "STRING":
        value = from_text(call, value, kind := "TIMESTAMP")
    if zone is not None and not _offset(zone):
        return f"timezone({operand(zone)}, CAST({value} AS TIMESTAMPTZ))"
    if kind == "TIME":
        return f"(DATE '1970-01-01' + {value})"
    # Unlike a cast, this does not depend on the connection's zone, and is several times faster.
    in_utc = f"make_timestamp(epoch_us({value}))" if kind == "TIMESTAMP" else f"CAST({value} AS TIMESTAMP)"
    return in_utc if zone is None else f"({in_utc} + {_offset(zone)})"


def _as(call: Call, kind: str, local: str, zone: exp.Expr | None = None) -> str:
    call.gives(kind)
    if kind != "TIMESTAMP":
        return f"CAST({local} AS {DUCK_TYPES[kind]})"
    if zone is not None and not _offset(zone):
        return f"timezone({operand(zone)}, {local})"
    return f"make_timestamptz(epoch_us({local if zone is None else f'{local} - {_offset(zone)}'}))"


def _own_type(call: Call) -> str:
    """DATE_ADD and its like also take the other kinds of moment."""
    if call.type() in ("DATE", "DATETIME", "TIMESTAMP", "TIME"):
        return call.type()
    return next(
        (each for each in ("DATETIME", "TIMESTAMP", "TIME") if call.node.key.upper().startswith(each)), "DATE"
    )


def _unit(call: Call, key: str = "unit") -> tuple[str, int | None]:
    """Returns the unit of time and, for a week, the day on which it starts."""
    unit = call.arg(key)
    name = unit.name.upper() if unit else "MONTH"
    starts = {"WEEK": 0, "ISOWEEK": 1} | {day: number for number, day in enumerate(_WEEKDAYS)}
    return name, starts.get(name)


@rewrites(exp.Date, exp.Time, exp.Datetime, exp.TsOrDsToDate, exp.TsOrDsToTime, exp.TsOrDsToDatetime)
def _conversion(call: Call) -> str | None:
    kind = call.node.key.removeprefix("tsordsto").upper()
    if isinstance(call.node.parent, exp.TimeToStr) and call.node.key.startswith("tsords"):
        return _as(call, "DATETIME", _local(call))
    if call.type("expression") == "TIME":
        return _as(call, kind, call.sql("(CAST($this AS DATE) + $expression)"))
    if kind == "TIME" and call.type() == "STRING":
        return from_text(call, call["this"], kind)
    return _as(call, kind, _local(call, zone=call.arg("zone") or call.arg("expression")))


@rewrites(exp.Timestamp, exp.TsOrDsToTimestamp)
def _timestamp(call: Call) -> str:
    return _as(call, "TIMESTAMP", _local(call), call.arg("zone"))


@rewrites(exp.UnixToTime)
def _from_epoch(call: Call) -> str:
    scale = int(call.literal("scale")) if call.arg("scale") else 0
    call.gives("TIMESTAMP")
    return f"make_timestamptz(CAST({call['this']} AS BIGINT) * {10 ** (6 - scale)})"


@rewrites(exp.AtTimeZone)
def _at_zone(call: Call) -> str:
    return _as(call, "DATETIME", _local(call, zone=call.arg("zone")))


def _week_start(local: str, first_day: int) -> str:
    return f"(CAST({local} AS DATE) - CAST((dayofweek({local}) + {7 - first_day}) % 7 AS INTEGER))"


@rewrites(exp.Extract)
def _part(call: Call) -> str:
    (unit, first_day), local = _unit(call, "this"), _local(call, "expression")
    if unit in _PARTS:
        call.gives(unit if unit in DUCK_TYPES else "INT64")
        return call.sql(_PARTS[unit], at=local)
    if first_day is None:
        raise call.refusal(f" of {unit}")
    return f"((dayofyear({local}) + 6 - (dayofweek({local}) + {7 - first_day}) % 7) // 7)"


def _interval(call: Call, key: str) -> str:
    amount, (unit, _) = call.arg(key), _unit(call)
    if amount.is_string and not re.fullmatch(r"[+-]?\d{1,18}", amount.name):
        raise call.refusal(" with this interval")
    number = f"({int(amount.name)})" if amount.is_string else call[key]
    if unit in _MONTHS:
        return f"to_months(CAST({number} * {_MONTHS[unit]} AS INTEGER))"
    if unit not in (*_MICROSECONDS, "WEEK"):
        raise call.refusal(f" by {unit}")
    return f"to_microseconds(CAST({number} AS BIGINT) * {_MICROSECONDS.get(unit, 7 * _MICROSECONDS['DAY'])})"


@rewrites(exp.Interval)
def _interval_literal(call: Call) -> str:
    return _interval(call, "this")


@rewrites(exp.DateAdd, exp.DatetimeAdd, exp.TimestampAdd, exp.TimeAdd)
@rewrites(exp.DateSub, exp.DatetimeSub, exp.TimestampSub, exp.TimeSub)
def _shift(call: Call) -> str:
    sign = "+" if call.node.key.endswith("add") else "-"
    return _as(call, _own_type(call), f"({_local(call)} {sign} {_interval(call, 'expression')})")


@rewrites(exp.DateDiff, exp.DatetimeDiff, exp.TimestampDiff, exp.TimeDiff)
def _difference(call: Call) -> str:
    """Between timestamps whole units are counted, and otherwise the boundaries that are crossed."""
    (unit, first_day), later, earlier = _unit(call), _local(call), _local(call, "expression")
    call.gives("INT64")
    if _own_type(call) == "TIMESTAMP":
        if unit not in _MICROSECONDS:
            raise call.refusal(f" of timestamps in {unit}")
        return f"((epoch_us({later}) - epoch_us({earlier})) // {_MICROSECONDS[unit]})"
    if first_day is not None:
        return f"(({_week_start(later, first_day)} - {_week_start(earlier, first_day)}) // 7)"
    if unit not in (*_MICROSECONDS, *_MONTHS, "ISOYEAR"):
        raise call.refusal(f" in {unit}")
    return f"date_diff({text_literal(unit)}, {earlier}, {later})"


def _truncated(call: Call, local: str) -> str:
    unit, first_day = _unit(call)
    if first_day is not None:
        return f"CAST({_week_start(local, first_day)} AS TIMESTAMP)"
    if unit not in (*_MICROSECONDS, *_MONTHS, "ISOYEAR"):
        raise call.refusal(f" to {unit}")
    return f"date_trunc({text_literal(unit)}, {local})"


@rewrites(exp.DateTrunc, exp.DatetimeTrunc, exp.TimestampTrunc, exp.TimeTrunc)
def _truncation(call: Call) -> str:
    zone = call.arg("zone")
    return _as(call, _own_type(call), _truncated(call, _local(call, zone=zone)), zone)


@rewrites(exp.LastDay)
def _last_day(call: Call) -> str:
    unit, first_day = _unit(call)
    if unit not in _MONTHS and first_day is None:
        raise call.refusal(f" of {unit}")
    length = f"to_months({_MONTHS[unit]})" if unit in _MONTHS else "to_days(7)"
    return _as(call, "DATE", f"({_truncated(call, _local(call))} + {length} - to_days(1))")


def _format(call: Call) -> str:
    written = call.literal("format")
    for code in re.findall(r"%(-?.?)", written):
        if not code or code not in _SHARED_FORMAT_CODES:
            raise call.refusal(" with this format")
    return written


@rewrites(exp.TimeToStr)
def _formatting(call: Call) -> str:
    call.gives("STRING")
    return f"strftime({_local(call, zone=call.arg('zone'))}, {text_literal(_format(call))})"


@rewrites(exp.StrToDate, exp.StrToTime, exp.ParseDatetime)
def _parsing(call: Call) -> str:
    written, text = _format(call), call["this"]
    call.arg("default_year")
    if not re.search("%[Yy]", written):
        written, text = f"%Y {written}", f"('1970 ' || {text})"
    kind = {"strtodate": "DATE", "strtotime": "TIMESTAMP"}.get(call.node.key, "DATETIME")
    return _as(
        call, kind, f"{'try_' * call.is_safe}strptime({text}, {text_literal(written)})", call.arg("zone")
    )


@rewrites(exp.GenerateDateArray)
def _dates(call: Call) -> str:
    if type_of(call.arg("step")) == "INT64":
        raise call.refusal(" with a step that is no interval")
    return call.sql("CAST(generate_series(CAST($start AS DATE), CAST($end AS DATE), $step) AS DATE[])")
