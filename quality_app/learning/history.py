"""A table's recent loads, packed so that adding one costs next to nothing."""

import array
from typing import Any, NamedTuple

import numpy as np

from quality_app.learning.calendars import DAY, HOUR

# Marks of a load. It came late; its size was a finding; nobody looked for a while before it.
LATE, ODD_SIZE, AFTER_A_BLIND_SPELL = 1, 2, 4
MOST_LOADS, FEWEST_KEPT, DAYS_KEPT = 2400, 30, 100
_ONE_BURST_SECONDS = 600
_WIDTH = 4


class Loads(NamedTuple):
    times: Any
    # NaN where a load's size is not known.
    sizes: Any
    marks: Any
    # How many loads in quick succession it stands for.
    parts: Any

    def where(self, chosen: Any) -> "Loads":
        return Loads(*(each[chosen] for each in self))


class History:
    def __init__(self, packed: bytes = b"") -> None:
        self._numbers = array.array("d", packed)

    def __len__(self) -> int:
        return len(self._numbers) // _WIDTH

    def packed(self) -> bytes:
        return self._numbers.tobytes()

    @property
    def last_time(self) -> float | None:
        return self._numbers[-_WIDTH] if self._numbers else None

    def add(self, time: float, size: float, marks: int) -> None:
        """Loads that follow each other quickly are stored as one for each hour."""
        numbers, last = self._numbers, self.last_time
        if last is not None and time - last < _ONE_BURST_SECONDS and time // HOUR == last // HOUR:
            _, earlier, own_marks, parts = numbers[-_WIDTH:]
            numbers[-_WIDTH:] = array.array("d", (time, earlier + size, int(own_marks) | marks, parts + 1))
        else:
            numbers.extend((time, size, marks, 1))
        while len(self) > MOST_LOADS or (len(self) > FEWEST_KEPT and numbers[0] < time - DAYS_KEPT * DAY):
            del numbers[:_WIDTH]

    def mark_since(self, time: float, marks: int) -> None:
        for place in range(len(self._numbers) - _WIDTH, -1, -_WIDTH):
            if self._numbers[place] < time:
                break
            self._numbers[place + 2] = int(self._numbers[place + 2]) | marks

    def loads(self) -> Loads:
        times, sizes, marks, parts = np.array(self._numbers).reshape(-1, _WIDTH).T
        return Loads(times, sizes, marks.astype(int), parts)

    def replace(self, loads: Loads) -> None:
        self._numbers = array.array("d", np.column_stack(loads).astype(float).tobytes())
