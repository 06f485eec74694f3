"""The three-way merge by which every kind of write decides what to send. It needs no Django."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

Fields = Mapping[str, Any]
# The name of the field that says whether the thing is there at all.
EXISTS = "exists"
_TRIES_REMEMBERED = 4


class Comparison(NamedTuple):
    # The values to send, by field.
    changes: dict[str, Any]
    # The fields that both sides have changed, to different values.
    disputed: list[str]


def compare(
    base: Fields,
    ours: Fields,
    theirs: Fields,
    *,
    tried: Mapping[str, Sequence[Any]] | None = None,
    same: Callable[[Any, Any], bool] = operator.eq,
) -> Comparison:
    """Compares each of our fields with Dataplex's, and with the base that both started from.

    `tried` has the values that earlier tries sent. Such a try may have arrived without a reply, so finding
    its value in Dataplex is nobody else's change. A field that only Dataplex has changed is left alone.
    """
    changes, disputed = {}, []
    for name, value in ours.items():
        if same(value, theirs.get(name)):
            continue
        if any(same(theirs.get(name), each) for each in (base.get(name), *(tried or {}).get(name, ()))):
            changes[name] = value
        elif not same(value, base.get(name)):
            disputed.append(name)
    return Comparison(changes, disputed)


def with_try(tried: Mapping[str, Sequence[Any]], changes: Fields) -> dict[str, list[Any]]:
    """Adds the values that are about to be sent to those that were tried before."""
    remembered = {name: list(values) for name, values in tried.items()}
    for name, value in changes.items():
        earlier = [each for each in remembered.get(name, []) if each != value]
        remembered[name] = [*earlier, value][-_TRIES_REMEMBERED:]
    return remembered
