"""Keeps what has been worked out from the stored counts, until those change."""

import functools
from collections.abc import Callable, Hashable
from typing import TypeVar

from portal.db.rows import rows_of

Key = TypeVar("Key", bound=Hashable)
Sums = TypeVar("Sums")
_MOST_KEPT = 16
# A row is never changed, and a new one has a new id. So any change to the counts changes one of these.
_VERSION = "SELECT count(*), sum(id) FROM catalog_app_documentcount"


def kept_until_counts_change(function: Callable[[Key], Sums]) -> Callable[[Key], Sums]:
    """The function may read only `DocumentCount`, and its callers must not change what it returns."""
    kept = functools.lru_cache(_MOST_KEPT)(lambda key, version: function(key))
    return lambda key: kept(key, rows_of(_VERSION, [])[0])
