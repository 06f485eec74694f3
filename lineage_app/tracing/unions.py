"""Rows and values put together, as a union or an INSERT does it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from lineage_app.tracing.shapes import (
    CONSTANT,
    Column,
    Entry,
    Likelihood,
    Row,
    Unlisted,
    Value,
    in_doubt,
    sources_of,
)

_NO_POSITIONS = "Columns are matched by position, and some positions are unknown."


def either(*values: Value) -> Value:
    """A value that may be any of these. Structs match by position, and the first names the members."""
    structs = [value.members for value in values if value.members]
    if not structs:
        return Value(sources_of(values))
    plain = sources_of(value for value in values if not value.members)
    return Value(sources_of(values), reduce(by_position, structs)).including(plain)


def _positions(row: Row) -> list[Entry]:
    return [each for each in row.entries if isinstance(each, Column) or each.likelihood > Likelihood.ELEMENT]


def _spread(row: Row, width: int) -> list[Entry]:
    """If the width is known, one run of unlisted columns fills what the listed ones leave."""
    [gap, *others] = row.unlisted
    at, missing = row.entries.index(gap), width - len(row.entries) + 1
    # A column that REPLACE took from the run has lost its place in it.
    if others or missing < 1 or not gap.without.isdisjoint(row.listed):
        return _positions(row)
    filler = [Column("", gap.value)] * missing
    return [*row.entries[:at], *filler, *row.entries[at + 1 :]]


def by_position(first: Row, second: Row) -> Row:
    """Pairs the columns by position, and keeps the names of the first row."""
    if first is second:
        return first
    ours = _positions(first)
    theirs = _positions(second) if first.unlisted or not second.unlisted else _spread(second, len(ours))
    # Past unlisted columns, positions agree only if both rows have the same outline.
    is_aligned = list(map(type, ours)) == list(map(type, theirs)) and len(first.unlisted) == 1
    paired: list[Entry] = []
    for one, other in zip(ours, theirs, strict=False):
        if isinstance(one, Column) and isinstance(other, Column):
            paired.append(Column(one.name, either(one.value, other.value)))
        elif is_aligned and isinstance(one, Unlisted) and isinstance(other, Unlisted):
            is_same = (one.tables, one.without) == (other.tables, other.without)
            added = other.sources if is_same else in_doubt(other.value.sources, _NO_POSITIONS)
            paired.append(replace(one, sources=one.sources | added))
            is_aligned = not (one.without or other.without) or is_same
            if not is_aligned:
                break
        else:
            break
    unplaced = in_doubt(sources_of(each.value for each in theirs[len(paired) :]), _NO_POSITIONS)
    remainder = Row(ours[len(paired) :]).including(unplaced).entries
    if unplaced and not remainder:
        remainder = [Unlisted(sources=unplaced)]
    element = either(first.element, second.element) if first.element and second.element else None
    return Row([*paired, *remainder], element=element)


def by_name(first: Row, second: Row, names: Sequence[str] | None = None) -> Row:
    """The columns of both, unless `names` says which."""
    entries: list[Entry] = []
    if names is None:
        names = list(dict.fromkeys([*listed_names(first), *listed_names(second)]))
        if unlisted := [*first.unlisted, *second.unlisted]:
            tables = frozenset(table for each in unlisted for table in each.tables)
            sources = CONSTANT.sources.union(*(each.sources for each in unlisted))
            entries.append(Unlisted(tables, sources, frozenset().union(*(each.without for each in unlisted))))
    columns = [
        Column(name, either(first.find(name) or CONSTANT, second.find(name) or CONSTANT)) for name in names
    ]
    return Row([*entries, *columns])


def listed_names(row: Row) -> list[str]:
    return [each.name for each in row.entries if isinstance(each, Column)]


def blank_row(names: Sequence[str]) -> Row:
    return Row([Column(name, CONSTANT) for name in names])
