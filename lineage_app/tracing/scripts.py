"""Runs through a script's steps, following its variables and temporary tables through branches and loops."""

import contextlib
from dataclasses import dataclass, field

from lineage_app.tracing import changes, definitions
from lineage_app.tracing.definitions import Place
from lineage_app.tracing.dynamic import text_of
from lineage_app.tracing.expressions import values_of
from lineage_app.tracing.limits import MAX_STATEMENT_CHARACTERS, Unreadable
from lineage_app.tracing.names import RUN_TIME_PART, Path, read_path
from lineage_app.tracing.parsing import function_key
from lineage_app.tracing.problems import Problems
from lineage_app.tracing.salvage import salvage
from lineage_app.tracing.scopes import Context, Scope, Script
from lineage_app.tracing.shapes import Row, Value, sources_of
from lineage_app.tracing.steps import OPENINGS, Kind, Step, end_of_block, removals_in, steps_of
from lineage_app.tracing.tables import Relation, Uses
from lineage_app.tracing.tokens import Cursor, is_query, names_in, nested, token_at, unexpected

_CHANGES = {
    "INSERT": changes.insert,
    "UPDATE": changes.update,
    "DELETE": changes.delete,
    "MERGE": changes.merge,
    "TRUNCATE": changes.truncate,
}
_DEFINITIONS = {
    "CREATE": definitions.create,
    "ALTER": definitions.alter,
    "DROP": definitions.drop,
    "LOAD": definitions.load,
    "EXPORT": definitions.export,
}
_WITHOUT_LINEAGE = frozenset(
    "BEGIN BREAK COMMIT CONTINUE GRANT ITERATE LEAVE RAISE RETURN REVOKE ROLLBACK UNDROP".split()  # noqa: SIM905
)
_STEPS_A_STATEMENT = 200
_MAX_LOOP_ROUNDS = 8
_MAX_EXECUTE_DEPTH = 3


@dataclass
class _Block:
    kind: Kind
    first_step: int
    # The temporary tables on entering it, and at the end of each branch.
    before: dict[str, Relation]
    outcomes: list[dict[str, Relation]] = field(default_factory=list)
    has_else: bool = False
    rounds: int = 1


class Run:
    """One pass over a script, or over the text of an EXECUTE IMMEDIATE in the statement `within`."""

    def __init__(self, sql: str, script: Script, problems: Problems, within: tuple[Step, ...] = ()) -> None:
        self._script, self._tables = script, script.tables
        self._problems, self._within = problems, within
        self._steps = steps_of(sql)
        self._removals = removals_in(self._steps)
        self._blocks: list[_Block] = []
        self._assigned: set[str] = set()
        self._index = 0
        # The steps of procedures by name, while they are not running; and those never called.
        self._procedures: dict[str, range] = {}
        self._uncalled: list[range] = []
        self._has_given_up = False

    def run(self, target: Path = ()) -> None:
        """`target` is the table that the last bare query defines."""
        queries = [step for step in self._steps if step.kind is Kind.STATEMENT and _is_bare_query(step)]
        self._run_steps(range(len(self._steps)), queries[-1] if queries else None, target)
        while self._uncalled:
            self._run_steps(self._uncalled.pop(0))

    def _run_steps(self, steps: range, defining: Step | None = None, target: Path = ()) -> None:
        resumed_at, self._index = self._index, steps.start
        while self._index < steps.stop and not self._has_given_up:
            step = self._steps[self._index]
            self._index += 1
            if step.kind is Kind.VARIABLES:
                self._script.variables.update(token.name for token in step.tokens)
            elif step.tokens and self._tables.budget.is_exhausted:
                shown = (*self._within, step)[0]
                self._problems.unparsed(shown, "The script is too complex to trace from here on.")
                self._has_given_up = True
            elif step.kind is Kind.PROCEDURE:
                self._set_procedure_aside(step)
            elif step.tokens:
                self._attempt(step, target if step is defining else ())
            else:
                with contextlib.suppress(Unreadable, RecursionError):
                    self._follow(step.kind)
        self._index = resumed_at

    def _set_procedure_aside(self, step: Step) -> None:
        """Its body is traced where it is called, with the caller's temporary tables, or else at the end."""
        body = range(self._index, end_of_block(self._steps, self._index))
        self._index = body.stop
        self._uncalled.append(body)
        with contextlib.suppress(Unreadable):
            self._procedures[function_key(list(read_path(Cursor(step.tokens))))] = body

    def _call(self, path: Path) -> None:
        key = function_key(list(path))
        if body := self._procedures.pop(key, None):
            self._uncalled = [each for each in self._uncalled if each != body]
            self._run_steps(body)
            self._procedures[key] = body
        else:
            self._tables.reasons.add(f"The call of {'.'.join(path)} is not followed.")

    def _follow(self, kind: Kind) -> None:
        tables = self._tables
        # Which assignment came last is no longer known.
        while self._assigned:
            self._script.texts.pop(self._assigned.pop(), None)
        if kind in OPENINGS:
            self._blocks.append(_Block(kind, self._index, dict(tables.temporary)))
        elif self._blocks and kind is Kind.END:
            self._leave(self._blocks.pop())
        elif self._blocks:
            block = self._blocks[-1]
            block.outcomes.append(dict(tables.temporary))
            block.has_else |= kind is Kind.ELSE
            # An exception handler may start from any point of its block.
            reached = block.outcomes if block.kind is Kind.BLOCK else []
            tables.temporary = self._any_of([block.before, *reached])
        tables.budget.spend(len(tables.temporary))

    def _leave(self, block: _Block) -> None:
        tables = self._tables
        may_be_skipped = block.kind is not Kind.BLOCK and not block.has_else
        outcomes = [*block.outcomes, tables.temporary, *([block.before] if may_be_skipped else [])]
        tables.temporary = self._any_of(outcomes)
        # What a round leaves in a temporary table, the next one reads.
        if block.kind is Kind.LOOP and tables.temporary != block.before and block.rounds < _MAX_LOOP_ROUNDS:
            tables.budget.spend(self._index - block.first_step)
            self._blocks.append(
                _Block(Kind.LOOP, block.first_step, dict(tables.temporary), rounds=block.rounds + 1)
            )
            self._index = block.first_step

    def _any_of(self, states: list[dict[str, Relation]]) -> dict[str, Relation]:
        self._tables.budget.start_statement()
        merged: dict[str, Relation] = {}
        for state in states:
            self._tables.budget.spend(len(state))
            for name, relation in state.items():
                if merged.setdefault(name, relation) is not relation:
                    self._tables.budget.spend(relation.row.size)
                    merged[name] = merged[name].or_else(relation)
        return merged

    def _attempt(self, step: Step, target: Path) -> None:
        tables, context = self._tables, Context(self._script)
        place = Place(not any(each.branches for each in (step, *self._within)), self._is_removed_later)
        shown = self._within[0] if self._within else step
        if not self._within:
            tables.budget.start_statement()
        try:
            tables.budget.spend(len(step.tokens) + _STEPS_A_STATEMENT)
            if step.tokens[-1].end - step.tokens[0].start > MAX_STATEMENT_CHARACTERS:
                raise Unreadable(f"The statement is longer than {MAX_STATEMENT_CHARACTERS:,} characters.")
            self._execute(step, context, place, target)
        except (Unreadable, RecursionError) as error:
            message = str(error) if isinstance(error, Unreadable) else "The statement is nested too deeply."
            self._problems.unparsed(shown, "The text to execute cannot be read." if self._within else message)
            context = Context(self._script)
            tables.budget.start_statement()
            if not tables.budget.is_exhausted:
                with contextlib.suppress(Unreadable, RecursionError):
                    salvage(step.tokens, context, place, target)
        else:
            # Names in the text to execute are parts of a literal.
            hidden = {"Some columns in the text to execute cannot be traced."}
            self._problems.untraced(shown, hidden if self._within and tables.reasons else tables.reasons)
        tables.reasons.clear()
        tables.note_reads(context.uses)

    def _execute(self, step: Step, context: Context, place: Place, target: Path) -> None:
        tokens = nested(step.tokens)
        if step.kind is Kind.CONDITION:
            before = self._steps[self._index - 2]
            if before.kind is Kind.VARIABLES and len(tokens) == 1 and is_query(tokens[0].inner):
                # It is the query of a FOR loop, whose variable holds each row.
                self._script.contents.pop(name := token_at(before.tokens, 0).name, None)
                self._hold([name], context.query(tokens[0].inner).as_struct, context.uses)
            else:
                values_of(tokens, Scope(context))
            return
        if is_query(tokens):
            row = context.query(tokens)
            if target:
                self._tables.create(target, Relation(row, context.uses))
            return
        cursor = Cursor(tokens)
        verb = cursor.take()
        if verb.key in _CHANGES:
            _CHANGES[verb.key](cursor, context)
        elif verb.key in _DEFINITIONS:
            _DEFINITIONS[verb.key](cursor, context, place)
        elif verb.key in ("DECLARE", "SET"):
            self._assign(verb.key, cursor, context)
        elif verb.key == "ASSERT":
            values_of(cursor.until(("AS",)), Scope(context))
        elif verb.key == "EXECUTE":
            self._execute_text(cursor, step)
        elif verb.key == "CALL":
            self._call(read_path(cursor))
        elif verb.key not in _WITHOUT_LINEAGE:
            raise unexpected(verb)

    def _assign(self, verb: str, cursor: Cursor, context: Context) -> None:
        left = cursor.until(("DEFAULT", "="))
        first = token_at(left, 0)
        names = [] if first.kind == "parameter" else names_in(first.inner or left)
        self._script.variables.update(names)
        if verb == "SET":
            self._assigned.update(names)
        if not cursor.accept_any("DEFAULT", "="):
            return
        value = cursor.rest()
        text = text_of(value, self._script.texts)
        context.spend(len(text) // 8)
        self._script.texts.update(dict.fromkeys(names, text))
        if first.text.lower() == "@@dataset_project_id" and RUN_TIME_PART not in text:
            self._tables.project = text
        elif first.text.lower() == "@@dataset_id":
            self._tables.dataset = "" if RUN_TIME_PART in text else text
        self._hold(names, Value(sources_of(values_of(value, Scope(context)))), context.uses)

    def _hold(self, names: list[str], value: Value, uses: Uses) -> None:
        """A variable may hold any of the values that it has been given, since a branch may not run."""
        for name in names if uses.tables else ():
            earlier = self._script.contents.get(name) or Relation(Row())
            both = value.including(earlier.row.element.sources) if earlier.row.element else value
            self._script.contents[name] = earlier.holding(Row(element=both), uses)

    def _execute_text(self, cursor: Cursor, step: Step) -> None:
        cursor.expect("IMMEDIATE")
        text = text_of(cursor.until(("INTO", "USING")), self._script.texts)
        self._tables.budget.spend(len(text))
        is_followed = not text.lstrip().startswith(RUN_TIME_PART) and len(self._within) < _MAX_EXECUTE_DEPTH
        if is_followed:
            Run(text, self._script, self._problems, (*self._within, step)).run()
        if RUN_TIME_PART in text or not is_followed:
            self._tables.reasons.add("Some of the text to execute is known only when the script runs.")

    def _is_removed_later(self, path: Path) -> bool:
        """Says whether the table is dropped or renamed whenever the current step has run."""
        branches, name_of = self._steps[self._index - 1].branches, self._tables.name_of
        removals = self._removals.get(path[-1], [])
        self._tables.budget.spend(len(removals))
        return any(
            index >= self._index
            and self._steps[index].branches == branches[: len(self._steps[index].branches)]
            and name_of(removed).exact == name_of(path).exact
            for index, removed in removals
        )


def _is_bare_query(step: Step) -> bool:
    return step.tokens[0].key in ("SELECT", "WITH", "FROM", "(")
