"""Dates and times. Each is brought to a local time, worked on as that, and given its type again."""

import re

from sqlglot import exp

from quality_app.engine.translation.casts import DUCK_TYPES, from_text, in_range
from quality_app.engine.translation.rewriter import (
    Call,
    operand,
    rewrites,
    templates,
    text_literal,
    type_of,
    unchanged,
    with_names,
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

unchanged("WeekStart")
templates(
    {
        exp.UnixMicros: "epoch_us(CAST($this AS TIMESTAMPTZ))",
        exp.UnixMillis: "epoch_ms(date_trunc('millisecond', CAST($this AS TIMESTAMPTZ)))",
        exp.UnixSeconds: "CAST(epoch(date_trunc('second', CAST($this AS TIMESTAMPTZ))) AS BIGINT)",
        exp.UnixDate: "(CAST($this AS DATE) - DATE '1970-01-01')",
    }
)


def _offset(zone: exp.Expr) -> str | None:
    if match := re.fullmatch(r"(?:UTC)?([+-])(\d\d?)(?::(\d\d))?", zone.name if zone.is_string else ""):
        return f"to_minutes({match[1]}{int(match[2]) * 60 + int(match[3] or 0)})"
    return None


def local_time(call: Call, key: str = "this", zone: exp.Expr | None = None) -> str:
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


def typed(call: Call, kind: str, local: str, zone: exp.Expr | None = None) -> str:
    """Gives a local time the type that the call returns, and checks that it is in range."""
    call.gives(kind)
    if kind != "TIMESTAMP":
        sql = f"CAST({local} AS {DUCK_TYPES[kind]})"
    elif zone is not None and not _offset(zone):
        # When the clocks go back, an hour comes twice. BigQuery means the first and DuckDB the second.
        name = operand(zone)
        first = f"timezone({name}, local - to_days(1)) + to_hours(24)"
        sql = with_names(
            f"if(timezone({name}, {first}) = local, {first}, timezone({name}, local))", local=local
        )
    else:
        sql = f"make_timestamptz(epoch_us({local if zone is None else f'{local} - {_offset(zone)}'}))"
    return in_range(call, kind, sql)


@rewrites(exp.DateFromParts, exp.TimeFromParts, exp.TimestampFromParts)
def _from_parts(call: Call) -> str:
    if isinstance(call.node, exp.DateFromParts):
        return typed(call, "DATE", call.sql("make_date($year, $month, $day)"))
    is_time = isinstance(call.node, exp.TimeFromParts)
    date = "DATE '1970-01-01'" if is_time else call.sql("make_date($year, $month, $day)")
    # A leap second is read as the first second of the next minute.
    moment = call.sql("($date + to_seconds($hour * 3600 + $min * 60 + $sec))", date=date)
    is_no_time = call.sql("least($hour, $min, $sec) < 0 OR $hour > 23 OR $min > 59 OR $sec > 60")
    sql = typed(call, "TIME" if is_time else "DATETIME", moment)
    return call.unless(f"({is_no_time}) AND {call.none_is_null()}", "there is no such time", sql)


@rewrites(exp.DateFromUnixDate)
def _from_days(call: Call) -> str:
    return typed(call, "DATE", call.sql("(DATE '1970-01-01' + CAST($this AS INTEGER))"))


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
        call.gives("DATETIME")
        return local_time(call)
    if call.type("expression") == "TIME":
        return typed(call, kind, call.sql("(CAST($this AS DATE) + $expression)"))
    if kind == "TIME" and call.type() == "STRING":
        return from_text(call, call["this"], kind)
    return typed(call, kind, local_time(call, zone=call.arg("zone") or call.arg("expression")))


@rewrites(exp.Timestamp, exp.TsOrDsToTimestamp)
def _timestamp(call: Call) -> str:
    if call.type() == "STRING" and call.arg("zone"):
        local = from_text(call, call["this"], "DATETIME", checks_range=False)
        return typed(call, "TIMESTAMP", local, call.arg("zone"))
    return typed(call, "TIMESTAMP", local_time(call), call.arg("zone"))


@rewrites(exp.UnixToTime)
def _from_epoch(call: Call) -> str:
    scale = int(call.literal("scale")) if call.arg("scale") else 0
    return typed(call, "TIMESTAMP", f"make_timestamp(CAST({call['this']} AS BIGINT) * {10 ** (6 - scale)})")


@rewrites(exp.AtTimeZone)
def _at_zone(call: Call) -> str:
    call.gives("DATETIME")
    return local_time(call, zone=call.arg("zone"))


def _week_start(local: str, first_day: int) -> str:
    return f"(CAST({local} AS DATE) - CAST((dayofweek({local}) + {7 - first_day}) % 7 AS INTEGER))"


@rewrites(exp.Extract)
def _part(call: Call) -> str:
    (unit, first_day), local = _unit(call, "this"), local_time(call, "expression")
    if unit in _PARTS:
        call.gives(unit if unit in DUCK_TYPES else "INT64")
        return in_range(call, unit, call.sql(_PARTS[unit], at=local))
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
    if call.type() == "TIME" and unit in _MICROSECONDS:
        number = f"{number} % {_MICROSECONDS['DAY'] // _MICROSECONDS[unit]}"
    return f"to_microseconds(CAST({number} AS BIGINT) * {_MICROSECONDS.get(unit, 7 * _MICROSECONDS['DAY'])})"


@rewrites(exp.Interval)
def _interval_literal(call: Call) -> str:
    return _interval(call, "this")


@rewrites(exp.DateAdd, exp.DatetimeAdd, exp.TimestampAdd, exp.TimeAdd)
@rewrites(exp.DateSub, exp.DatetimeSub, exp.TimestampSub, exp.TimeSub)
def _shift(call: Call) -> str:
    sign = "+" if call.node.key.endswith("add") else "-"
    return typed(call, _own_type(call), f"({local_time(call)} {sign} {_interval(call, 'expression')})")


@rewrites(exp.DateDiff, exp.DatetimeDiff, exp.TimestampDiff, exp.TimeDiff)
def _difference(call: Call) -> str:
    """Between timestamps whole units are counted, and otherwise the boundaries that are crossed."""
    (unit, first_day), later, earlier = _unit(call), local_time(call), local_time(call, "expression")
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
    return typed(call, _own_type(call), _truncated(call, local_time(call, zone=zone)), zone)


@rewrites(exp.LastDay)
def _last_day(call: Call) -> str:
    unit, first_day = _unit(call)
    if unit not in _MONTHS and first_day is None:
        raise call.refusal(f" of {unit}")
    length = f"to_months({_MONTHS[unit]})" if unit in _MONTHS else "to_days(7)"
    return typed(call, "DATE", f"({_truncated(call, local_time(call))} + {length} - to_days(1))")


@rewrites(exp.GenerateDateArray)
def _dates(call: Call) -> str:
    if type_of(call.arg("step")) == "INT64":
        raise call.refusal(" with a step that is no interval")
    return call.sql("CAST(generate_series(CAST($start AS DATE), CAST($end AS DATE), $step) AS DATE[])")
