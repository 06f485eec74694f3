"""Names for what is found, which SQL can use without quotation."""

import itertools
import re
from collections import Counter
from collections.abc import Container, Sequence

from catalog_app.discovery.findings import Found
from catalog_app.words import without_accents

NAME = re.compile(r"[^\W\d]\w{0,199}")


def identifier(text: str, fallback: str = "data") -> str:
    name = re.sub(r"\W+", "_", without_accents(text).lower()).strip("_")[-150:] or fallback
    return f"_{name}" if name[0].isdigit() else name


def names_for(path: str, zone_path: str, kind: str, last: str = "") -> list[str]:
    """Offers names, best first: the path's last step, then more of it, then with the format."""
    steps = [each for each in path.removeprefix(zone_path).split("/") if each]
    names = [identifier("_".join([*steps[start:], last])) for start in reversed(range(len(steps) or 1))]
    return [*names, *([f"{names[-1]}_{kind}"] if kind else [])]


def free_name(names: Sequence[str], taken: Container[str]) -> str:
    numbered = (f"{names[-1]}_{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain(names, numbered) if name not in taken)


def name_all(found: Sequence[Found], taken: set[str]) -> list[str]:
    """Adds the names to `taken`. Where two would share a name, both get a longer one if they have it."""
    wanted = Counter(name for each in found for name in set(each.names))
    chosen = []
    for each in found:
        distinct = [name for name in each.names if wanted[name] == 1]
        # The one at the top of its zone has no longer path to go by.
        is_top = len(each.names) <= 2 and each.names[0] not in taken
        chosen.append(free_name(each.names if is_top else distinct or each.names, taken))
        taken.add(chosen[-1])
    return chosen
