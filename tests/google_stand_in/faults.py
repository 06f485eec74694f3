import random
from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Fault:
    """Hits calls of one route (or any), after letting `skip` of them through, `times` times (or always)."""

    route: str | None = None
    status: int | None = None
    delay: float = 0
    drop: str | None = None  # "before" or "after" the call takes effect
    reply: dict | None = None  # sent as it is, with `status` or 200
    before_reply: Callable | None = None  # runs once the reply is ready, so the reply can be made stale
    name_has: str = ""
    skip: int = 0
    times: int | None = None
    chance: float = 1
    hits: int = 0

    def __post_init__(self):
        self._dice = random.Random(f"{self.route} {self.status} {self.drop}")

    def strikes(self, call):
        if self.route not in (None, call.route.name) or self.name_has not in call.asked_name:
            return False
        if self.skip:
            self.skip -= 1
            return False
        if self.hits == self.times or self._dice.random() >= self.chance:
            return False
        self.hits += 1
        return True
