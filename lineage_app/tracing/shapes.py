"""Values and rows, as far as lineage cares: the stored columns in them, and their members' names."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from lineage_app.tracing.limits import MAX_COLUMNS, Unreadable

# A stored table and its top-level column; or a doubt: a table, and DOUBT followed by the reason.
# Doubts travel like columns, so one that reaches no target troubles nobody.
Source = tuple[str, str]
Sources = frozenset[Source]
DOUBT = "?"
PSEUDO_COLUMNS = frozenset(
    ("_table_suffix", "_partitiontime", "_partitiondate", "_file_name", "_change_type", "_change_timestamp")
)


def doubts(tables: Iterable[str], reason: str) -> Sources:
    return frozenset((table, DOUBT + reason) for table in [*tables] or [""])


def in_doubt(sources: Sources, reason: str) -> Sources:
    """Marks sources whose values flow into columns that cannot be told."""
    return frozenset((table, name if name.startswith(DOUBT) else DOUBT + reason) for table, name in sources)


class Value(NamedTuple):
    """An array has the shape of its elements."""

    sources: Sources = frozenset()
    # None for a scalar, and for a struct whose members are unknown.
    members: "Row | None" = None

    def member(self, name: str) -> "Value":
        if self.members is None:
            return self
        found = self.members.find(name)
        if found is not None:
            return found
        if name in PSEUDO_COLUMNS:
            return CONSTANT
        # The SQL says that the table has this column, so the schema is behind.
        return Value(frozenset({(self.members.table, name)}) if self.members.table else self.sources)

    def including(self, sources: Sources) -> "Value":
        """Returns the value with further sources, which flow into each of its members too."""
        if not sources:
            return self
        return Value(self.sources | sources, self.members and self.members.including(sources))


CONSTANT = Value()


class Column(NamedTuple):
    name: str
    value: Value


class Likelihood(IntEnum):
    """How likely unlisted columns are to hold a name that no listed column has."""

    # Members of an array's element that has an alias, and may as well be a scalar.
    ELEMENT = 1
    STRUCT = 2
    TABLE = 3


@dataclass(frozen=True)
class Unlisted:
    """Any number of columns with unknown names.

    Each comes from the column of its name in `tables`, and from `sources`.
    """

    tables: frozenset[str] = frozenset()
    sources: Sources = frozenset()
    without: frozenset[str] = frozenset()
    likelihood: Likelihood = Likelihood.TABLE

    def named(self, name: str) -> Value:
        return Value(self.sources.union((table, name) for table in self.tables))

    @property
    def value(self) -> Value:
        unknown = (doubts([table], f"The columns of {table} are unknown.") for table in self.tables)
        return Value(self.sources.union(*unknown))


Entry = Column | Unlisted


@dataclass
class Row:
    """The columns of a query or a record. It is never changed once it is made."""

    entries: Sequence[Entry] = ()
    # The stored table whose schema this is.
    table: str = ""
    # After SELECT AS VALUE or AS STRUCT, the one value that the row is.
    element: Value | None = None
    size: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        self.entries = tuple(self.entries)
        self.size = len(self.entries) + sum(
            each.value.members.size for each in self.entries if type(each) is Column and each.value.members
        )
        if self.size > MAX_COLUMNS:
            raise Unreadable(f"A row has more than {MAX_COLUMNS:,} columns and members.")

    @cached_property
    def listed(self) -> dict[str, Value]:
        return dict(each for each in reversed(self.entries) if isinstance(each, Column))

    @cached_property
    def repeated(self) -> set[str]:
        if len(self.listed) == len(self.entries):
            return set()
        names = Counter(each.name for each in self.entries if isinstance(each, Column) and each.name)
        return {name for name, count in names.items() if count > 1}

    @cached_property
    def unlisted(self) -> list[Unlisted]:
        return [each for each in self.entries if isinstance(each, Unlisted)]

    @cached_property
    def sources(self) -> Sources:
        return sources_of(each.value for each in self.entries)

    @property
    def names(self) -> list[str]:
        """Returns the columns' names, or none at all if some are unknown."""
        return [] if self.unlisted else [each.name for each in self.entries if isinstance(each, Column)]

    @property
    def as_struct(self) -> Value:
        return Value(self.sources, self)

    def candidates(self, name: str) -> list[Unlisted]:
        return [each for each in self.unlisted if name not in each.without and name not in PSEUDO_COLUMNS]

    def find(self, name: str) -> Value | None:
        if name in self.listed:
            return self.listed[name]
        candidates = self.candidates(name)
        return guessed(name, candidates) if candidates else None

    def without(self, names: Collection[str]) -> "Row":
        return Row(
            [
                replace(each, without=each.without.union(names)) if isinstance(each, Unlisted) else each
                for each in self.entries
                if isinstance(each, Unlisted) or each.name not in names
            ]
        )

    def replacing(self, columns: Mapping[str, Column]) -> "Row":
        """Each keeps its place. One that was unlisted comes last, since its place is unknown."""
        added = {name: column for name, column in columns.items() if name not in self.listed}
        kept = self.without(added).entries
        replaced = [columns.get(each.name, each) if isinstance(each, Column) else each for each in kept]
        return Row([*replaced, *added.values()])

    def including(self, sources: Sources) -> "Row":
        return Row([_including(each, sources) for each in self.entries])


def _including(entry: Entry, sources: Sources) -> Entry:
    if isinstance(entry, Column):
        return Column(entry.name, entry.value.including(sources))
    return replace(entry, sources=entry.sources | sources)


def sources_of(values: Iterable[Value]) -> Sources:
    return CONSTANT.sources.union(*[value.sources for value in values])


def guessed(name: str, candidates: list[Unlisted]) -> Value:
    """The value of a name that only unlisted columns can hold, if one of them must."""
    strongest = max(each.likelihood for each in candidates)
    rivals = [
        each for each in candidates if each.likelihood > Likelihood.ELEMENT or each.likelihood == strongest
    ]
    values = [each.named(name) for each in rivals]
    if all(value == values[0] for value in values):
        return values[0]
    return Value(in_doubt(sources_of(values), f"Without schemas, the source of {name} is ambiguous."))


def untraceable(tables: Iterable[str], reason: str) -> Row:
    return Row([Unlisted(sources=doubts(tables, reason))])


def members_of(value: Value) -> Row:
    return value.members or Row([Unlisted(sources=value.sources, likelihood=Likelihood.STRUCT)])
