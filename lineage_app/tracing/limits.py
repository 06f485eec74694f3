"""What keeps any input from hanging the tracer or exhausting its stack."""

MAX_SCRIPT_CHARACTERS = 2_000_000
# BigQuery itself refuses a longer query.
MAX_STATEMENT_CHARACTERS = 1024 * 1024
# Of brackets, of CASE expressions and of a script's blocks.
MAX_NESTING = 64
# Of one row, members of structs included. BigQuery allows 10,000.
MAX_COLUMNS = 30_000
# A step is about one column handled once; a token counts as several.
MAX_STATEMENT_STEPS = 3_000_000
MAX_SCRIPT_STEPS = 10_000_000
MAX_STATEMENTS = 20_000


class Unreadable(Exception):
    """A statement that cannot be read. The message never quotes a literal."""


class Budget:
    """Counts work rather than time, so that the same SQL always gives the same answer."""

    def __init__(self) -> None:
        self._spent = 0
        self._limit = MAX_STATEMENT_STEPS

    @property
    def is_exhausted(self) -> bool:
        return self._spent > MAX_SCRIPT_STEPS

    def start_statement(self) -> None:
        self._limit = min(self._spent + MAX_STATEMENT_STEPS, MAX_SCRIPT_STEPS)

    def spend(self, steps: int) -> None:
        self._spent += steps
        if self._spent > self._limit:
            raise Unreadable("The statement is too complex to trace.")
