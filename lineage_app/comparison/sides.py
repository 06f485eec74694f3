"""One side of a comparison: the tables near the change, their outlines, and what marked items reach."""

from collections import defaultdict
from dataclasses import dataclass, field

from lineage_app.comparison.outlines import Item, Outline
from lineage_app.comparison.projects import Version, near
from lineage_app.tracing import Flow, Trace
from lineage_app.tracing.limits import Unreadable
from lineage_app.tracing.migrations import in_running_order, is_numbered, runs_before
from lineage_app.tracing.results import Fault
from lineage_app.tracing.templates import is_template
from lineage_app.tracing.tokens import Tokens, nested, statements_in

_MARKER = "changed.changed.marker"
_BEFORE_A_NAME = frozenset(
    (
        "CREATE",
        "OR",
        "REPLACE",
        "MATERIALIZED",
        "EXTERNAL",
        "TABLE",
        "VIEW",
        "FUNCTION",
        "IF",
        "NOT",
        "EXISTS",
        "INSERT",
        "INTO",
        "MERGE",
        "UPDATE",
        "DELETE",
        "FROM",
        "ALTER",
        "TRUNCATE",
    )
)


@dataclass
class Table:
    columns: list[str] = field(default_factory=list)
    flows: dict[str, Flow] = field(default_factory=dict)
    scripts: list[str] = field(default_factory=list)
    faults: set[Fault] = field(default_factory=set)
    is_unread: bool = False

    def sources_of(self, column: str) -> set[tuple[str, str]]:
        return {
            (table, old) for table, flow in self.flows.items() for old, new in flow.columns if new == column
        }

    @property
    def filters(self) -> set[tuple[str, str]]:
        return {(table, name) for table, flow in self.flows.items() for name in ("", *flow.indirect)}


def _is_over(table: str, script: str, last: str, traces: dict[str, Trace]) -> bool:
    """What a migration made of a table no longer counts once a later one replaces it, unless it was read."""
    between = (
        each for name, each in traces.items() if runs_before(script, name) and not runs_before(last, name)
    )
    return runs_before(script, last) and all(table not in each.reads for each in between)


def _tables_in(traces: dict[str, Trace]) -> dict[str, Table]:
    tables: dict[str, Table] = defaultdict(Table)
    # By table, the last migration that replaces or drops it.
    last = {
        name: script
        for script in sorted(filter(is_numbered, traces), key=in_running_order)
        for name in traces[script].replaced | traces[script].dropped
    }
    for script, trace in sorted(traces.items()):
        past = {name for name in trace.written if name in last and _is_over(name, script, last[name], traces)}
        for name, columns in (each for each in trace.written.items() if each[0] not in past):
            table = tables[name]
            table.columns = columns if name in trace.replaced or not table.columns else table.columns
            table.scripts.append(script)
            table.is_unread |= bool(trace.unparsed) or trace.is_partly_hidden
            table.faults |= trace.faults
        for flow in (each for each in trace.flows if each.target not in past):
            own = tables[flow.target].flows.setdefault(flow.source, Flow(flow.source, flow.target))
            own.columns |= flow.columns
            own.indirect |= flow.indirect
            own.is_complete &= flow.is_complete
    return dict(tables)


def subject_of(statement: Tokens) -> str:
    """Returns the last part of the stored table's or function's name that a statement defines, if any."""
    if statement[0].key not in _BEFORE_A_NAME - {"FROM", "IF"}:
        return ""
    at = next((at for at, each in enumerate(statement) if each.key not in _BEFORE_A_NAME), 0)
    while statement[at + 1 : at + 3] and statement[at + 1].key in (".", "-") and len(statement) > at + 2:
        at += 2
    return statement[at].name.rpartition(".")[2]


class Side:
    """A version, with the tables near the change."""

    def __init__(self, version: Version, scripts: set[str]) -> None:
        self.version, self._scripts = version, scripts
        self.traces = version.traced(scripts)
        self.tables = _tables_in(self.traces)
        self._marks: dict[str, set[Item]] = defaultdict(set)
        self._functions: dict[str, list[Tokens]] = defaultdict(list)
        for name in sorted(self.traces, key=in_running_order):
            for statement in (
                statements_in(version.scripts[name]) if "function" in version.words[name] else ()
            ):
                if all(each.key != "FUNCTION" for each in statement[:5]):
                    continue
                if statement[0].key == "DROP":
                    self._functions.pop(subject_of(statement[1:]), None)
                else:
                    self._functions[subject_of(statement)].append(statement)

    def outlines(self, table: str) -> list[tuple[str, Outline]]:
        """Returns one for each script that writes the table, without the statements about other tables."""
        return [(name, self._outline(name, table)) for name in self.tables[table].scripts]

    def _outline(self, script: str, table: str) -> Outline:
        sql, outline = self.version.scripts[script], Outline(project=self.version.project.lower())
        trace = self.traces[script]
        touched = {*trace.written, *trace.dropped, *(each for each, _ in trace.altered)}
        others = {each.rpartition(".")[2].lower() for each in touched} - {table.rpartition(".")[2].lower()}
        statements = [each for each in statements_in(sql) if subject_of(each) not in others]
        try:
            if is_template(sql):
                raise Unreadable
            for each in statements:
                outline.add(nested(each))
        except Unreadable:
            outline = Outline([token.text for each in statements for token in each])
        called, waiting = set[str](), list(statements)
        while waiting:
            for name in sorted(
                {each.name for each in waiting.pop()} & self._functions.keys() - called - {""}
            ):
                called.add(name)
                waiting += self._functions[name]
                outline.rest += [each.key or each.text for body in self._functions[name] for each in body]
        return outline

    @property
    def function_names(self) -> set[str]:
        return set(self._functions)

    @property
    def dropped(self) -> set[str]:
        """Returns the tables that a script drops and does not make again."""
        return {table for trace in self.traces.values() for table in trace.dropped}

    def calls_functions(self, table: str) -> bool:
        return any(
            not self.version.words[each].isdisjoint(self._functions) for each in self.tables[table].scripts
        )

    def faults_of(self, table: str) -> set[Fault]:
        """In a script of several tables, a column's fault belongs to those that name the column."""
        own = self.tables[table]
        if all(len(self.traces[each].written) == 1 for each in own.scripts):
            return own.faults
        words = self.words_of(table) | {""}
        return {each for each in own.faults if each.column in words}

    def words_of(self, table: str) -> set[str]:
        outlines = [each for _, each in self.outlines(table)]
        return {
            word
            for each in outlines
            for words in (each.rest, *(item.words for items in each.lists for item in items))
            for word in words
        }

    def mark(self, script: str, item: Item) -> None:
        self._marks[script].add(item)

    def marked(self) -> dict[str, Flow]:
        """Returns, by table, what the marked items reach in it."""
        texts = {}
        for script, items in self._marks.items():
            sql = self.version.scripts[script]
            for item in sorted(items, key=lambda each: each.place, reverse=True):
                start, value_end, end = item.place
                alias = f" AS `{item.name}`" if item.name else ""
                marked = f"IF((SELECT m FROM {_MARKER}), {sql[start:value_end]}, NULL){alias}"
                sql = f"{sql[:start]}{marked} {sql[end:]}"
            texts[script] = sql
        tables = (
            _tables_in(self.version.traced(near(set(texts), self.version, only_upstream=True), texts))
            if texts
            else {}
        )
        return {name: each.flows[_MARKER] for name, each in tables.items() if _MARKER in each.flows}
