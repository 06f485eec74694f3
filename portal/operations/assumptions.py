"""Tests what the portal assumes of Google on a real project. The report has no names and no values."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from portal.errors import PortalError
from portal.google import unverified
from portal.google.errors import GoogleRefusal
from portal.operations.checks import FAILED, OK, Finding
from portal.sources.models import Source

UNTESTED = "untested"


class Trial(NamedTuple):
    source: Source
    # The name of an entry that may be written to. Without one, nothing is written.
    scratch_entry: str


# By the assumption's name. Each yields whether it held, for every case that the project has.
probes: dict[str, Callable[[Trial], Iterable[bool]]] = {}
_SPENDS_QUOTA = "It would have to use up a quota."
UNTESTABLE = {
    **dict.fromkeys(["QUOTA_STATUS", "LINK_WRITES_A_MINUTE"], _SPENDS_QUOTA),
    **dict.fromkeys(["LAKE_READS_A_MINUTE", "ENTITY_READS_A_MINUTE"], _SPENDS_QUOTA),
    **dict.fromkeys(
        ["LONGEST_GLOSSARY_NAME", "MOST_TERMS", "MOST_CATEGORIES"], "It would have to fill a glossary."
    ),
    "ENTITY_VERSION_FOLLOWS_SCHEMA": "It would have to change a lake's files.",
    "CONSOLE_SCAN_URL": "It needs a browser that is signed in.",
}


def names() -> list[str]:
    return [name for name in vars(unverified) if name.isupper()]


def refusal_of(ask: Callable[[], object]) -> GoogleRefusal | None:
    try:
        ask()
    except GoogleRefusal as refusal:
        return refusal
    return None


def check_assumptions(trials: list[Trial]) -> Iterator[Finding]:
    for name in names():
        if name in UNTESTABLE:
            yield Finding(UNTESTED, name, UNTESTABLE[name])
            continue
        cases: list[bool] = []
        excuse = "The mirror has nothing to test it on."
        for trial in trials:
            try:
                cases += probes[name](trial)
            except PortalError as error:
                # Its text may name a project or a table.
                excuse = f"A call failed ({getattr(error, 'status', type(error).__name__)})."
        if not cases:
            yield Finding(UNTESTED, name, excuse)
        else:
            yield Finding(
                OK if all(cases) else FAILED, name, f"It held in {sum(cases)} of {len(cases)} cases."
            )
