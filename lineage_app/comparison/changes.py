"""What an edit of a project changes, and what that breaks or alters downstream. It needs no database.

A change outside a select list counts as a change of rows. A changed item of a list is made to read a marker
table, and the tracer then says which columns the marker reaches, and whether it filters or groups.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise, zip_longest
from typing import Any

from lineage_app.comparison.breaks import Breaks
from lineage_app.comparison.outlines import Item, Outline
from lineage_app.comparison.projects import Version, near
from lineage_app.comparison.sides import Side, Table
from lineage_app.tracing import Flow
from lineage_app.tracing.tokens import statements_in

ADDED, DROPPED, RENAMED, RETYPED, COMPUTED, ROWS, UNKNOWN = (
    "added",
    "dropped",
    "renamed",
    "retyped",
    "computed",
    "rows",
    "unknown",
)
_NOT_FOLLOWED = re.compile(
    r"^\s*(?:drop (?:schema|procedure)\b|alter table\b[^;]*expiration)[^;]*", re.I | re.M
)
_AGGREGATES = frozenset(
    ("count", "countif", "sum", "avg", "min", "max", "any_value", "array_agg", "string_agg")
)
Outlines = list[tuple[str, Outline]]


def _star_words(item: Item) -> tuple[str, ...]:
    """What a star leaves out shows in the table's columns."""
    if "except" not in item.words:
        return item.words
    start = item.words.index("except")
    return item.words[:start] + item.words[item.words.index(")", start) + 1 :]


def _tokens_of(sql: str) -> list[str]:
    return [token.text for statement in statements_in(sql) for token in statement]


def _is_aggregate(item: Item) -> bool:
    is_called = any(word in _AGGREGATES and following == "(" for word, following in pairwise(item.words))
    return is_called and not {"over", "select"} & {*item.words}


def _cast_in(item: Item) -> str:
    return item.words[-2] if item.words[:2] in (("cast", "("), ("safe_cast", "(")) else ""


class Comparison:
    def __init__(self, base: Version, head: Version) -> None:
        def facts(version: Version, name: str) -> tuple[str | None, ...]:
            return version.scripts.get(name), version.targets.get(name)

        edited = {name for name in base.scripts | head.scripts if facts(base, name) != facts(head, name)}
        opaque = {
            name for name in base.opaque | head.opaque if base.opaque.get(name) != head.opaque.get(name)
        }
        below = {
            name
            for name, words in head.words.items()
            for each in base.opaque | head.opaque
            if each.rpartition(".")[2].lower() in words
        }
        scripts = near(edited | (below if edited or opaque else set()), base, head)
        base.memory = {}
        head.memory = base.memory if (base.project, base.schemas) == (head.project, head.schemas) else {}
        self.base, self.head = Side(base, scripts), Side(head, scripts)
        # By table and column. The column is empty for the table itself.
        self.changes: dict[tuple[str, str], str] = {
            (name, ""): UNKNOWN for name in opaque & base.opaque.keys()
        }
        # By table, the columns whose values may differ. An empty name stands for its rows. See `report`.
        self.altered: dict[str, set[str]] = {}
        self._edited: set[str] = set()
        self._retyped: set[tuple[str, str]] = set()
        old, new = self.base.tables, self.head.tables
        self.changes |= {(name, ""): DROPPED for name in old.keys() - new.keys()} | {
            (name, ""): ADDED for name in new.keys() - old.keys()
        }
        # A model that was not compiled is still there.
        self.changes |= {(name, ""): UNKNOWN for name in old.keys() & head.opaque.keys()}
        for name in sorted(old.keys() & new.keys()):
            self._compare_texts(name)
        for side in (self.base, self.head):
            for name, flow in side.marked().items():
                self._note_marked(name, flow)
        for name in sorted(old.keys() & new.keys()):
            self._compare_shapes(name, old[name], new[name])
        self._note_migrations(edited)
        gone = {place for place, kind in self.changes.items() if kind in (DROPPED, RENAMED)}
        self.breaks = Breaks(self.base, self.head, gone, self._edited).found()
        # An edited script that names no table must not pass in silence.
        self.unread = sorted(name for name in edited if self._is_lost(name))

    def _is_lost(self, script: str) -> bool:
        if not (trace := self.head.traces.get(script)):
            return False
        sql, before = self.head.version.scripts[script], self.base.version.scripts.get(script, "")
        is_unclear = not trace.written and (
            trace.unparsed or trace.untraced or (trace.reads and not trace.flows)
        )
        is_not_followed = set(_NOT_FOLLOWED.findall(sql)) - set(_NOT_FOLLOWED.findall(before))
        return bool(is_unclear or is_not_followed) and _tokens_of(sql) != _tokens_of(before)

    def _compare_texts(self, table: str) -> None:
        texts = [
            [side.version.scripts[each] for each in side.tables[table].scripts]
            for side in (self.base, self.head)
        ]
        if texts[0] == texts[1] and not (
            self.base.calls_functions(table) or self.head.calls_functions(table)
        ):
            return
        old, new = self.base.outlines(table), self.head.outlines(table)
        if _forms(old) == _forms(new) or self._renames_only_inside(table, old, new):
            return
        self._edited.add(table)
        if self.head.tables[table].is_unread or self.base.tables[table].is_unread:
            self.changes[table, ""] = UNKNOWN
        elif len(old) != len(new) or any(
            before.rest != after.rest and before.without_ordinals != after.without_ordinals
            for (_, before), (_, after) in zip(old, new, strict=True)
        ):
            self.changes[table, ""] = ROWS
        else:
            for (old_script, before), (new_script, after) in zip(old, new, strict=True):
                self._compare_declared(table, before, after)
                is_positional = after.is_positional or before.without_ordinals != after.without_ordinals
                for lists in zip(before.lists, after.lists, strict=True):
                    self._compare_lists(table, (old_script, new_script), lists, is_positional=is_positional)

    def _compare_declared(self, table: str, before: Outline, after: Outline) -> None:
        for column, kind in after.declared.items():
            if before.declared.get(column, kind) != kind:
                self.changes[table, column] = RETYPED
            elif column not in before.declared and "null" in kind and "default" not in kind:
                # What loads the table does not fill the required column yet.
                self.changes[table, ""] = ROWS

    def _note_migrations(self, edited: set[str]) -> None:
        """Notes what new ALTER and DROP statements do to tables that are made elsewhere."""
        before, after = (
            [side.traces[each] for each in sorted(edited & side.traces.keys())]
            for side in (self.base, self.head)
        )
        earlier = {each for trace in before for each in trace.altered.items()}
        self.changes.update(each for trace in after for each in trace.altered.items() if each not in earlier)
        known = {*self.base.tables, *(table for trace in self.base.traces.values() for table in trace.reads)}
        remade = {table for trace in after for table in trace.written}
        self.changes |= {
            (table, ""): DROPPED for table in (self.head.dropped & known) - self.base.dropped - remade
        }

    def _renames_only_inside(self, table: str, old: Outlines, new: Outlines) -> bool:
        """Says whether the edit only renames columns of subqueries, which the table does not show."""
        items = [[item for _, each in side for items in each.lists for item in items] for side in (old, new)]
        renames = {one.name: two.name for one, two in zip(*items, strict=False) if one.name != two.name}
        if not renames or "" in {*renames, *renames.values()} or len(set(renames.values())) < len(renames):
            return False
        before, after, words = self.base.tables[table], self.head.tables[table], self.base.words_of(table)
        # Without a schema, a name that nothing else mentions may reach the table through a star.
        is_traceable = bool(before.columns) or renames.keys() <= words
        return (
            is_traceable
            and words.isdisjoint(renames.values())
            and (before.columns, before.flows, before.faults) == (after.columns, after.flows, after.faults)
            and _forms(old, renames) == _forms(new)
        )

    def _compare_lists(
        self,
        table: str,
        scripts: tuple[str, str],
        lists: tuple[list[Item], list[Item]],
        *,
        is_positional: bool,
    ) -> None:
        if len({any(map(_is_aggregate, items)) for items in lists}) > 1 and "group" not in self.head.words_of(
            table
        ):
            self.changes[table, ""] = ROWS
        stars = [[_star_words(each) for each in items if each.is_star] for items in lists]
        if stars[0] != stars[1] and (any(stars) and (is_positional or "replace" in str(stars) or all(stars))):
            self.changes[table, ""] = ROWS
        elif [each.words for each in lists[0] if each.is_star] != [
            each.words for each in lists[1] if each.is_star
        ] and not (self.base.tables[table].columns and self.head.tables[table].columns):
            self.changes.setdefault((table, ""), UNKNOWN)
        for side, script, own, other in (
            (self.base, scripts[0], *lists),
            (self.head, scripts[1], *lists[::-1]),
        ):
            by_name, is_reordered = {each.name: each for each in other}, _is_reordered(own, other)
            for item, beside in zip_longest(own, other[: len(own)]):
                same = by_name.get(item.name) if item.name else beside
                has_moved = is_positional and is_reordered and not (beside and beside.words == item.words)
                if not item.is_star and (has_moved or not (same and same.words == item.words)):
                    side.mark(script, item)
                if same and _cast_in(same) != _cast_in(item):
                    self._retyped.add((table, item.name))

    def _note_marked(self, table: str, flow: Flow) -> None:
        old, new = self.base.tables.get(table), self.head.tables.get(table)
        if not (old and new):
            return
        if flow.indirect or not flow.is_complete:
            self.changes.setdefault((table, ""), ROWS if flow.indirect else UNKNOWN)
        for _, column in flow.columns:
            had, has = (column in each.columns or bool(each.sources_of(column)) for each in (old, new))
            if had and has:
                self.changes[table, column] = RETYPED if (table, column) in self._retyped else COMPUTED
            elif not (old.columns and new.columns) and (had or not has):
                # A star over a table without a schema may have had it, or may still give it.
                self.changes[table, column] = DROPPED if had else UNKNOWN

    def _compare_shapes(self, table: str, old: Table, new: Table) -> None:
        if (
            old.filters != new.filters
            and {each for each in old.filters ^ new.filters if each[1]}
            and table not in self._edited
        ):
            self.changes.setdefault((table, ""), ROWS)
        if not (old.columns and new.columns):
            return
        added = [each for each in new.columns if each not in old.columns]
        for column in old.columns:
            if column not in new.columns:
                twin = next((each for each in added if new.sources_of(each) == old.sources_of(column)), None)
                self.changes[table, column] = RENAMED if twin else DROPPED
                added = [each for each in added if each != twin]
            elif old.sources_of(column) != new.sources_of(column):
                self.changes.setdefault((table, column), COMPUTED)
        self.changes |= {(table, column): ADDED for column in added}

    def report(self) -> dict[str, Any]:
        """What is altered or unknown is passed on until nothing more is reached."""
        reached: dict[str, set[str]] = defaultdict(set, {name: {""} for name in self.breaks})
        unknown = {table for (table, _), kind in self.changes.items() if kind == UNKNOWN}
        for (table, column), kind in self.changes.items():
            if kind in (ROWS, COMPUTED, RETYPED):
                reached[table].add(column)
        shrunk = {table for (table, _), kind in self.changes.items() if kind in (DROPPED, RENAMED)}
        readers: dict[str, list[Flow]] = defaultdict(list)
        for flow in self._flows():
            readers[flow.source].append(flow)
        waiting = [*reached, *unknown, *shrunk]
        while waiting:
            source = waiting.pop()
            for flow in readers[source]:
                own, before = reached[source], (len(reached[flow.target]), flow.target in unknown)
                reached[flow.target] |= (
                    {""}
                    if "" in own or own & flow.indirect
                    else {new for old, new in flow.columns if old in own}
                )
                if source in unknown or (not flow.is_complete and (own or source in shrunk)):
                    unknown.add(flow.target)
                if before != (len(reached[flow.target]), flow.target in unknown):
                    waiting.append(flow.target)
        self.altered = reached
        alters = {name for name, columns in reached.items() if columns} - self.breaks.keys()
        return {
            "changes": [
                {"table": table, "column": column or None, "kind": kind}
                for (table, column), kind in sorted(self.changes.items())
            ],
            "breaks": sorted(self.breaks),
            "alters": sorted(alters),
            "unknown": sorted(unknown - alters - self.breaks.keys()),
            "reasons": self.breaks,
            "unread": self.unread,
        }

    def _flows(self) -> Iterator[Flow]:
        for table in self.head.tables.values():
            for flow in table.flows.values():
                yield Flow(
                    flow.source,
                    flow.target,
                    flow.columns,
                    flow.indirect,
                    flow.is_complete and not table.is_unread,
                )
        for name, table in self.head.tables.items():
            # Jinja may hide a table's name, but for the last part of it.
            for script in (each for each in table.scripts if self.head.traces[each].is_partly_hidden):
                for source in self.base.tables.keys() - table.flows.keys() - {name}:
                    if source.rpartition(".")[2].lower() in self.head.version.words[script]:
                        yield Flow(source, name, is_complete=False)
        for name, (_, parents) in self.head.version.opaque.items():
            yield from (Flow(each, name, is_complete=False) for each in parents)


def _forms(outlines: Outlines, renames: Mapping[str, str] = {}) -> list[Any]:
    def renamed(words: Iterable[str]) -> list[str]:
        return [renames.get(each, each) for each in words]

    return [
        (
            renamed(each.rest),
            [[renamed([item.name, *item.words]) for item in items] for items in each.lists],
            each.declared,
        )
        for _, each in outlines
    ]


def _is_reordered(own: list[Item], other: list[Item]) -> bool:
    return any(one.words != two.words for one, two in zip(own, other, strict=False))
