"""The tables that a script sees and changes, and the flows between the stored ones."""

import re
from dataclasses import dataclass, field

from lineage_app.tracing.limits import Budget
from lineage_app.tracing.migrations import in_running_order, is_numbered
from lineage_app.tracing.names import Path, TableName, is_metadata, is_run_time, table_name
from lineage_app.tracing.results import Fault, Flow, Schemas, Trace
from lineage_app.tracing.schemas import emptied, row_from_paths, stored_as
from lineage_app.tracing.shapes import (
    DOUBT,
    PSEUDO_COLUMNS,
    Column,
    Row,
    Source,
    Unlisted,
    in_doubt,
    untraceable,
)
from lineage_app.tracing.unions import by_name, by_position

_DBT_TEMPORARY = re.compile(r"__dbt_tmp_?\d*$")


@dataclass
class Uses:
    """The stored tables that something reads, and the columns that join, filter or group."""

    tables: set[str] = field(default_factory=set)
    indirect: set[Source] = field(default_factory=set)
    # These order or partition what makes one value. They are indirect only if that value is not stored.
    ordering: set[Source] = field(default_factory=set)

    def add(self, other: "Uses") -> None:
        self.tables |= other.tables
        self.indirect |= other.indirect
        self.ordering |= other.ordering


@dataclass(frozen=True)
class Relation:
    """A table's content in terms of stored tables, which is how CTEs and temporary tables collapse."""

    row: Row
    uses: Uses = field(default_factory=Uses)

    def holding(self, row: Row, uses: Uses) -> "Relation":
        both = Uses()
        both.add(self.uses)
        both.add(uses)
        return Relation(row, both)

    def or_else(self, other: "Relation") -> "Relation":
        """Merges the table's two states after a branch of a script that may not have run."""
        if self == other:
            return self
        is_alike = self.row.names and self.row.names == other.row.names
        return self.holding((by_position if is_alike else by_name)(self.row, other.row), other.uses)


class Definitions:
    """Tables' columns from outside a script: from the scripts beside it, or else from the catalog."""

    def __init__(self, schemas: Schemas | None) -> None:
        self._schemas = schemas
        self._cataloged: dict[str, Row | None] = {}
        # By table, and then by the script that creates it.
        self.created: dict[str, dict[str, Row]] = {}
        # By table, those of its scripts that only alter it.
        self.altering: dict[str, set[str]] = {}
        # The stored functions that read tables.
        self.functions: dict[Path, Relation] = {}

    def scripts_for(self, table: str, asking_script: str) -> list[str]:
        """Returns the scripts that give the table its columns, the last to alter it first.

        Migrations run in the order of their names, so a numbered script does not see what later ones alter.
        """
        altering = self.altering.get(table, set())
        seen = sorted(altering - {asking_script}, key=in_running_order, reverse=True)
        if seen and (asking_script in altering or is_numbered(asking_script)):
            seen = [each for each in seen if in_running_order(each) < in_running_order(asking_script)]
        return seen + sorted(self.created.get(table, {}).keys() - altering - {asking_script})

    def shape_of(self, table: str, asking_script: str) -> Row | None:
        rows = [self.created[table][script] for script in self.scripts_for(table, asking_script)]
        if complete := next((row for row in rows if row.names), None):
            return complete
        if table not in self._cataloged:
            paths = self._schemas(table) if self._schemas else None
            self._cataloged[table] = row_from_paths(paths) if paths else None
        return self._cataloged[table] or next(iter(rows), None)


class Tables:
    def __init__(self, project: str, dataset: str, definitions: Definitions, script_name: str) -> None:
        self.project, self.dataset = project, dataset
        self.budget = Budget()
        self.trace = Trace()
        self.temporary: dict[str, Relation] = {}
        # Stored tables that the script has created or altered.
        self.created: dict[str, Row] = {}
        # Tables whose columns were sought outside the script.
        self.sought: set[str] = set()
        # Why columns of the current statement could not be traced.
        self.reasons: set[str] = set()
        self._definitions, self._script_name = definitions, script_name
        self._flows: dict[tuple[str, str], Flow] = {}
        self._unread_dbt_tables: set[str] = set()
        self._made: set[str] = set()

    def name_of(self, path: Path) -> TableName:
        return table_name(path, self.project, self.dataset)

    def is_of_session(self, path: Path) -> bool:
        """A temporary table hides one of its name in the default dataset."""
        if len(path) == 1:
            return path[0].lower() in self.temporary
        return len(path) == 2 and path[0].upper() == "_SESSION"

    def holds(self, path: Path) -> bool:
        return self.temporary_key(path) in self.temporary

    def temporary_key(self, path: Path) -> str | None:
        """Returns the key of a temporary table, or None if the name is a stored table's."""
        if self.is_of_session(path):
            return path[-1].lower()
        exact = self.name_of(path).exact
        return exact if exact in self.temporary else None

    def has_schema(self, path: Path) -> bool:
        return len(path) <= 3 and bool(self.temporary_key(path) or self._shape_of(self.name_of(path)))

    def look_up(self, path: Path) -> Relation:
        if is_metadata(path):
            return Relation(Row([Unlisted()]))
        if is_run_time(path):
            return _unknown("A table's name is known only when the script runs.")
        if key := self.temporary_key(path):
            return self.temporary.get(key) or _unknown(f"The temporary table {key} is made elsewhere.")
        name = self.name_of(path)
        return Relation(stored_as(name.id, self._shape_of(name) or Row([Unlisted()])), Uses({name.id}))

    def read(self, path: Path) -> Relation:
        if self._unread_dbt_tables and not is_metadata(path):
            self._unread_dbt_tables.discard(self.temporary_key(path) or "")
        return self.look_up(path)

    def note_reads(self, uses: Uses) -> None:
        self.trace.reads |= {table for table in uses.tables if not _is_uri(table)}

    def create_temporary(self, path: Path, content: Relation) -> None:
        self.temporary[path[-1].lower()] = _detached(content)

    def create(
        self, path: Path, content: Relation, *, is_scratch: bool = False, replaces: bool = True
    ) -> None:
        """A scratch table is one that the script will drop or rename, and so is as good as temporary."""
        name = self.name_of(path)
        if self.is_of_session(path):
            self.create_temporary(path, content)
        elif is_scratch or _DBT_TEMPORARY.search(name.exact):
            self.temporary[name.exact] = _detached(content)
            if not is_scratch:
                self._unread_dbt_tables.add(name.exact)
        elif not is_run_time(path):
            self._store(name, content, replaces=replaces)

    def fill(self, path: Path, row: Row, uses: Uses, *, by_names: bool = True) -> None:
        """Adds to what the table's columns hold."""
        current = self.look_up(path)
        self.budget.spend(3 * current.row.size + len(current.uses.tables) + len(current.uses.indirect))
        if key := self.temporary_key(path):
            if by_names:
                row = current.row.replacing(_columns_of(by_name(current.row, row, list(row.listed))))
            else:
                row = by_position(current.row, row)
            self.temporary[key] = current.holding(row, uses)
        elif not is_run_time(path) and not is_metadata(path):
            name = self.name_of(path)
            if not by_names and current.row.unlisted:
                reason = f"The columns of {name.id} are unknown, and the statement lists none."
                row = Row([Unlisted(sources=in_doubt(row.sources, reason))])
            elif not by_names:
                if row.names and len(row.names) != len(current.row.names):
                    self.trace.faults.add(Fault(f"{name.id} has another number of columns than it is given."))
                row = by_position(emptied(current.row), row)
            for column in row.listed if by_names and current.row.names else ():
                if column not in current.row.listed and column not in PSEUDO_COLUMNS:
                    cause = f"A statement writes {name.id}.{column}, which is no column."
                    self.trace.faults.add(Fault(cause, column))
            self._note_written(name, current.row)
            self.connect(name.id, row, uses)

    def empty(self, path: Path) -> None:
        row = self.look_up(path).row
        if key := self.temporary_key(path):
            self.temporary[key] = Relation(emptied(row))
        else:
            self.fill(path, Row(), Uses())

    def reshape(self, path: Path, row: Row) -> None:
        if key := self.temporary_key(path):
            self.temporary[key] = Relation(row, self.look_up(path).uses)
            return
        name = self.name_of(path)
        self.created[name.exact] = row
        if name.id in self.trace.written:
            self.trace.written[name.id] = row.names

    def note_altered(self, path: Path, column: str, how: str) -> None:
        name = self.name_of(path)
        if not (self.temporary_key(path) or name.id in self._made):
            is_back = how == "added" and (name.id, column) in self.trace.altered
            self.trace.altered[name.id, column] = "retyped" if is_back else how

    def move_flows(self, path: Path, old: str, new: str) -> None:
        """What the script has put into a column follows it when it is renamed."""
        if self.temporary_key(path):
            return
        self.budget.spend(len(self._flows))
        target = self.name_of(path).id
        for flow in (each for each in self._flows.values() if each.target == target):
            flow.columns = {(source, new if own == old else own) for source, own in flow.columns}

    def share_function(self, path: Path, body: Relation) -> None:
        self._definitions.functions[path] = body

    def drop(self, path: Path, *, is_certain: bool) -> None:
        key, name = self.temporary_key(path), self.name_of(path)
        is_stored = not self.is_of_session(path)
        if key:
            self.temporary.pop(key, None)
            self._unread_dbt_tables.discard(key)
        if is_stored and name.is_whole and not is_run_time(path):
            if is_certain:
                self.created.pop(name.exact, None)
                self.trace.replaced.discard(name.id)
            if is_certain or name.id not in self.trace.written:
                self.trace.dropped.add(name.id)

    def connect(self, target: str, row: Row, uses: Uses) -> None:
        self.budget.spend(len(uses.tables) + len(uses.indirect))
        for table in uses.tables:
            self._flow(table, target)
        for source in uses.indirect | (uses.ordering - row.sources) if uses.ordering else uses.indirect:
            self._note(source, target, "")
        for entry in row.entries:
            sources = entry.value.sources
            self.budget.spend(3 * len(sources))
            if isinstance(entry, Unlisted):
                sources = in_doubt(sources, "The members of a struct are unknown.")
            for source in sources:
                self._note(source, target, entry.name if isinstance(entry, Column) else "")

    def store_unread(self) -> None:
        """dbt may merge its temporary table in another job, so one that nothing here reads is kept."""
        self.budget = Budget()
        for key in sorted(self._unread_dbt_tables & self.temporary.keys()):
            self._store(TableName(key, key, is_whole=True), self.temporary[key], replaces=True)

    def finish(self) -> Trace:
        for (source, target), flow in sorted(self._flows.items()):
            if source and source != target:
                self.trace.flows.append(flow)
        return self.trace

    def _shape_of(self, name: TableName) -> Row | None:
        for table in dict.fromkeys((name.exact, name.id)):
            own = self.created.get(table)
            if own and own.names:
                return own
            self.sought.add(table)
            if shape := self._definitions.shape_of(table, self._script_name) or own:
                return shape
        return None

    def _store(self, name: TableName, content: Relation, *, replaces: bool) -> None:
        row = _with_default_names(content.row)
        self.trace.faults.update(Fault(f"The result has the column {each} twice.") for each in row.repeated)
        self.connect(name.id, row, content.uses)
        self._made.add(name.id)
        if replaces or not self._shape_of(name):
            self.created[name.exact] = self.created[name.id] = row
        self._note_written(name, row)
        if replaces and name.is_whole:
            self.trace.replaced.add(name.id)

    def _note_written(self, name: TableName, row: Row) -> None:
        self.trace.written[name.id] = row.names
        self.trace.dropped.discard(name.id)

    def _flow(self, source: str, target: str) -> Flow:
        if (source, target) not in self._flows:
            self._flows[source, target] = Flow(source, target)
        return self._flows[source, target]

    def _note(self, source: Source, target: str, target_column: str) -> None:
        table, column = source
        if table == target:
            return
        flow = self._flow(table, target)
        if column.startswith(DOUBT):
            flow.is_complete = False
            self.reasons.add(column.removeprefix(DOUBT))
        elif target_column:
            flow.columns.add((column, target_column))
        else:
            flow.indirect.add(column)


def _is_uri(table: str) -> bool:
    return "://" in table


def _unknown(reason: str) -> Relation:
    row = untraceable([], reason)
    return Relation(row, Uses(indirect=set(row.sources)))


def _detached(content: Relation) -> Relation:
    return Relation(Row(content.row.entries), content.uses)


def _columns_of(row: Row) -> dict[str, Column]:
    return {each.name: each for each in row.entries if isinstance(each, Column)}


def _with_default_names(row: Row) -> Row:
    """BigQuery calls a result's unnamed columns f0_, f1_ and so on."""
    numbers = iter(range(len(row.entries)))
    return Row(
        [
            Column(f"f{next(numbers)}_", each.value) if isinstance(each, Column) and not each.name else each
            for each in row.entries
        ]
    )
