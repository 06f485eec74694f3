"""Finds the SQL that an edit makes invalid."""

import re
from collections.abc import Collection, Iterator

from lineage_app.comparison.sides import Side
from lineage_app.tracing import Trace
from lineage_app.tracing.migrations import runs_before


class Breaks:
    def __init__(self, base: Side, head: Side, gone: set[tuple[str, str]], edited: Collection[str]) -> None:
        """`gone` has tables and columns, with an empty column for a whole table. `edited` has tables."""
        self._base, self._head, self._gone, self._edited = base, head, gone, edited
        self._lost_names = {column for _, column in gone}

    def found(self) -> dict[str, str]:
        """Returns a cause for each table that breaks, and for each script or dbt test that makes none."""
        causes = {table: list(self._of_table(table)) for table in sorted(self._head.tables)}
        for name, trace in sorted(self._head.traces.items()):
            if not trace.written:
                causes[name] = list(self._of_script(name, trace))
        for name, (table, columns) in self._head.version.needs.items():
            named = filter(None, (each.strip("`").lower() for each in columns))
            causes[name] = [
                f"It names {table}.{each}, which is gone." for each in named if (table, each) in self._gone
            ]
        return {name: own[-1] for name, own in causes.items() if own}

    def _of_table(self, table: str) -> Iterator[str]:
        head = self._head
        old, new = self._base.tables.get(table), head.tables[table]
        if old and new.faults - old.faults:
            yield from (each.message for each in sorted(head.faults_of(table) - old.faults))
        yield from self._of_gone_tables(
            [each for each in new.flows if not self._has_run(table, each, "")], new.scripts
        )
        for function in sorted(self._base.function_names - head.function_names):
            call = re.compile(rf"\b{re.escape(function)}`?\s*\(", re.I)
            is_called = any(call.search(head.version.scripts[each]) for each in new.scripts)
            if is_called and function in head.words_of(table):
                yield f"It calls {function}, which is gone."
        # The name may now seem to come from a table that has no schema, so the old trace counts too.
        for source, flow in (old if old and table not in self._edited else new).flows.items():
            for column in sorted({each for each, _ in flow.columns} | flow.indirect):
                is_named = (source, column) in self._gone and column in head.words_of(table)
                if is_named and not self._has_run(table, source, column):
                    yield f"It reads {source}.{column}, which is gone."
        if old is None:
            yield from (each.message for each in sorted(new.faults) if each.column in self._lost_names)
        if (promised := head.version.contracts.get(table)) and new.columns and table in self._edited:
            differing = {each for each in promised if "." not in each} ^ set(new.columns)
            yield from (f"Its contract and its SQL differ in {each}." for each in sorted(differing))

    def _has_run(self, table: str, source: str, column: str) -> bool:
        """Says whether the table was filled once, by migrations before the one that takes the source away."""
        if (source, column) not in self._gone:
            return False
        removing = [
            script
            for script, trace in self._head.traces.items()
            if (source, column) in trace.altered or (not column and source in trace.dropped)
        ]
        scripts = self._head.tables[table].scripts
        is_earlier = any(all(each == one or runs_before(each, one) for each in scripts) for one in removing)
        return is_earlier and self._head.words_of(table).isdisjoint(("view", "procedure"))

    def _of_script(self, name: str, trace: Trace) -> Iterator[str]:
        """For a script that writes no table, such as an assertion, an export or a function."""
        earlier = self._base.traces[name].faults if name in self._base.traces else set()
        new = sorted(trace.faults - earlier)
        yield from (each.message for each in new if each.column and each.column in self._lost_names)
        yield from self._of_gone_tables(sorted(trace.reads), [name])

    def _of_gone_tables(self, read: Collection[str], scripts: list[str]) -> Iterator[str]:
        """A script may read a table before it drops it."""
        for table in (each for each in read if (each, "") in self._gone):
            if not any(table in self._head.traces[each].dropped for each in scripts):
                yield f"It reads {table}, which is gone."
