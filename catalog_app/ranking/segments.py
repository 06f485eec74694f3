"""A segment is a part of an index: arrays about some entries, which never change once they are made."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

Array = NDArray[Any]
_HEADER_BYTES, _ALIGNMENT = 1024, 64


class Segment:
    """Every segment has `entries`, in rising order, and their `scopes`.

    `replaces` also has entries that are no longer indexed. What earlier segments say of those is out of date.
    """

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.arrays = arrays
        self.entries = arrays["entries"]

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name]

    def __len__(self) -> int:
        return len(self.entries)

    def as_bytes(self) -> bytes:
        layout, body = {}, bytearray()
        for name, array in self.arrays.items():
            layout[name] = array.dtype.str, array.shape, _HEADER_BYTES + len(body)
            body += array.tobytes()
            body += bytes(-len(body) % _ALIGNMENT)
        return orjson.dumps(layout).ljust(_HEADER_BYTES) + body

    @classmethod
    def from_buffer(cls, buffer: Any) -> "Segment":
        """The arrays are views of the buffer, so processes that map one file share their memory."""
        layout = orjson.loads(buffer[:_HEADER_BYTES])
        return cls(
            {name: np.ndarray(shape, kind, buffer, start) for name, (kind, shape, start) in layout.items()}
        )

    def places_of(self, entry_ids: Array) -> tuple[Array, Array]:
        """Returns which of the entries it has, as places in `entry_ids`, and where it has them."""
        return places_in(self.entries, entry_ids)

    def allowed(self, later: Sequence["Segment"], hidden_scopes: Sequence[int], only: Array | None) -> Array:
        """Says of each entry whether it is current, visible and, if `only` is given, among those."""
        mask = np.zeros(len(self), bool) if only is not None else np.ones(len(self), bool)
        if only is not None:
            mask[self.places_of(only)[1]] = True
        for other in later:
            mask[_replaced(self, other)] = False
        return mask & ~np.isin(self["scopes"], hidden_scopes) if hidden_scopes else mask


def places_in(rising: Array, wanted: Array) -> tuple[Array, Array]:
    """Returns the places in `wanted` of the values that `rising` has, and their places there."""
    if not len(rising):
        return np.empty(0, int), np.empty(0, int)
    places = np.searchsorted(rising, wanted).clip(max=len(rising) - 1)
    found = np.flatnonzero(rising[places] == wanted)
    return found, places[found]


@functools.lru_cache(maxsize=4000)
def _replaced(segment: Segment, later: Segment) -> Array:
    return segment.places_of(later["replaces"])[1]


def forget_segments() -> None:
    """Lets go of segments that are no longer in use."""
    _replaced.cache_clear()


def common_arrays(entries: Iterable[int], scopes: Iterable[int], replaces: Iterable[int]) -> dict[str, Array]:
    named = {"entries": entries, "scopes": scopes, "replaces": sorted(replaces)}
    return {name: np.fromiter(values, np.int64) for name, values in named.items()}


def best_places(scores: Array, most: int) -> Array:
    """Returns the places of the highest scores above zero, in no order."""
    # Every sixteenth score gives a floor that spares sorting the rest.
    sample = scores[::16]
    floor = np.partition(sample, -most)[-most] if len(sample) > most else 0
    places = np.flatnonzero(scores >= floor if floor > 0 else scores > 0)
    return places[np.argpartition(scores[places], -most)[-most:]] if len(places) > most else places
