"""What tracing gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

# A table's columns in order, or None if unknown. A record's members may follow it as dotted paths.
Schemas = Callable[[str], Sequence[str] | None]


@dataclass(frozen=True)
class Problem:
    line: int
    message: str
    # The statement's start, redacted.
    sql: str


class Fault(NamedTuple):
    message: str
    column: str = ""


@dataclass
class Flow:
    """Source and target are table ids, or URIs as written."""

    source: str
    target: str
    # Pairs of source and target column: lower case, top level.
    columns: set[tuple[str, str]] = field(default_factory=set)
    # Source columns that join, filter or group, or go to a file. Such a column may reach a column too.
    indirect: set[str] = field(default_factory=set)
    # False if other columns of the source may be used too.
    is_complete: bool = True


@dataclass
class Trace:
    flows: list[Flow] = field(default_factory=list)
    reads: set[str] = field(default_factory=set)
    # Each stored table written, with its columns if they are known.
    written: dict[str, list[str]] = field(default_factory=dict)
    # Tables whose whole content the script defines. One shard or partition is not the whole.
    replaced: set[str] = field(default_factory=set)
    dropped: set[str] = field(default_factory=set)
    # By table and column, what ALTER does to one that is made elsewhere: added, dropped, renamed or retyped.
    altered: dict[tuple[str, str], str] = field(default_factory=dict)
    # Statements that could not be read.
    unparsed: list[Problem] = field(default_factory=list)
    # Statements that were read, but not all of whose columns could be traced.
    untraced: list[Problem] = field(default_factory=list)
    # Jinja hides a part of the script.
    is_partly_hidden: bool = False
    # What BigQuery would refuse, if the schemas are right.
    faults: set[Fault] = field(default_factory=set)
