"""A script as a flat list of steps: its statements, and where its branches and loops begin and end."""

import contextlib
from dataclasses import dataclass
from enum import Enum, auto

from lineage_app.tracing.definitions import read_subject
from lineage_app.tracing.limits import MAX_NESTING, MAX_STATEMENTS, Unreadable
from lineage_app.tracing.names import Path
from lineage_app.tracing.tokens import Cursor, Tokens, statements_in

_LOOPS = ("LOOP", "REPEAT", "WHILE", "FOR")
_PARAMETER_MODES = ("IN", "OUT", "INOUT")


class Kind(Enum):
    STATEMENT = auto()
    # An expression or a query whose value goes to no table.
    CONDITION = auto()
    VARIABLES = auto()
    # The name of a procedure, whose body is the block that follows.
    PROCEDURE = auto()
    BLOCK = auto()
    CHOICE = auto()
    LOOP = auto()
    # ELSEIF, WHEN or EXCEPTION.
    BRANCH = auto()
    ELSE = auto()
    END = auto()


OPENINGS = (Kind.BLOCK, Kind.CHOICE, Kind.LOOP)


@dataclass(frozen=True)
class Step:
    kind: Kind
    # Not nested yet, since a fault in the brackets belongs to this step alone.
    tokens: Tokens
    # The branches and loops around it, by number.
    branches: tuple[int, ...]


def steps_of(sql: str) -> list[Step]:
    reader = _Reader()
    for count, tokens in enumerate(statements_in(sql), 1):
        if count > MAX_STATEMENTS:
            raise Unreadable(f"The script has more than {MAX_STATEMENTS:,} statements.")
        cursor = Cursor(tokens)
        while cursor and reader.read_control(cursor):
            pass
        if cursor:
            reader.add(Kind.STATEMENT, cursor.rest())
    return reader.steps


def end_of_block(steps: list[Step], start: int) -> int:
    """Returns the index after the END of the block that opens at `start`."""
    depth = 0
    for index in range(start, len(steps)):
        depth += (steps[index].kind in OPENINGS) - (steps[index].kind is Kind.END)
        if depth <= 0:
            return index + 1
    return len(steps)


def removals_in(steps: list[Step]) -> dict[str, list[tuple[int, Path]]]:
    """Maps each table's own name to the steps that drop or rename it."""
    removals: dict[str, list[tuple[int, Path]]] = {}
    for index, step in enumerate(steps):
        cursor = Cursor(step.tokens)
        if step.kind is Kind.STATEMENT and (verb := cursor.accept_any("DROP", "ALTER")):
            with contextlib.suppress(Unreadable):
                subject = read_subject(cursor)
                if subject.kind == "TABLE" and (verb == "DROP" or cursor.accept("RENAME", "TO")):
                    removals.setdefault(subject.path[-1], []).append((index, subject.path))
    return removals


class _Reader:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        # For each open block, the number of its current branch, or 0 if it always runs.
        self._open: list[int] = []

    def add(self, kind: Kind, tokens: Tokens | None = None) -> None:
        if kind in (Kind.BRANCH, Kind.ELSE, Kind.END):
            if not self._open:
                return
            self._open.pop()
        if kind in (*OPENINGS, Kind.BRANCH, Kind.ELSE):
            always_runs = kind is Kind.BLOCK and not (self.steps and self.steps[-1].kind is Kind.PROCEDURE)
            self._open.append(0 if always_runs else len(self.steps) + 1)
        self.steps.append(Step(kind, tokens or [], tuple(filter(None, self._open))))

    def read_control(self, cursor: Cursor) -> bool:
        """Passes one piece of control flow, if the statement starts with one."""
        if cursor.peek(1).key == ":" and cursor.peek(2).key in ("BEGIN", *_LOOPS):
            cursor.index += 2
        key = cursor.peek().key
        if key in ("END", "UNTIL"):
            cursor.take()
            if key == "UNTIL":
                self.add(Kind.CONDITION, cursor.until(("END",)))
                cursor.accept("END")
            cursor.accept_any("IF", "CASE", *_LOOPS)
            if cursor.peek().is_name and len(cursor.tokens) == cursor.index + 1:
                cursor.take()
            self.add(Kind.END)
        elif cursor.accept("EXCEPTION", "WHEN", "ERROR", "THEN"):
            self.add(Kind.BRANCH)
        elif cursor.accept("ELSE"):
            self.add(Kind.ELSE)
        elif cursor.accept_any("ELSEIF", "WHEN"):
            self.add(Kind.BRANCH)
            self._condition(cursor, "THEN")
        else:
            return len(self._open) < MAX_NESTING and self._read_opening(cursor)
        return True

    def _read_opening(self, cursor: Cursor) -> bool:
        if (
            cursor.peek(1).key not in ("TRANSACTION", "TRAN")
            and cursor.peek(1).text
            and cursor.accept("BEGIN")
        ):
            self.add(Kind.BLOCK)
        elif cursor.accept("IF"):
            self._condition(cursor, "THEN")
            self.add(Kind.CHOICE)
        elif cursor.accept("CASE"):
            self._condition(cursor, "WHEN")
            self._condition(cursor, "THEN")
            self.add(Kind.CHOICE)
        elif loop := cursor.accept_any(*_LOOPS):
            if loop == "FOR":
                self.add(Kind.VARIABLES, cursor.until(("IN",)))
                cursor.accept("IN")
            if loop in ("FOR", "WHILE"):
                self._condition(cursor, "DO")
            self.add(Kind.LOOP)
        elif cursor.accept("CREATE", "PROCEDURE") or cursor.accept("CREATE", "OR", "REPLACE", "PROCEDURE"):
            cursor.accept("IF", "NOT", "EXISTS")
            head = cursor.until(("BEGIN",))
            starts = [at for at, token in enumerate(head[:-1]) if token.key in ("(", ",", *_PARAMETER_MODES)]
            self.add(Kind.VARIABLES, [head[at + 1] for at in starts])
            if cursor:
                self.add(Kind.PROCEDURE, head)
        else:
            return False
        return True

    def _condition(self, cursor: Cursor, end: str) -> None:
        if tokens := cursor.until((end,)):
            self.add(Kind.CONDITION, tokens)
        cursor.accept(end)
