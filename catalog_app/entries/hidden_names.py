"""Takes the names of hidden tables out of text that belongs to a visible table, such as a rule's SQL."""

import functools
import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, Self

from django.db.models import Q

from catalog_app.entries.lookup import entry_for_each
from catalog_app.entries.models import Entry
from catalog_app.entries.revealing_names import RevealingName
from portal.accounts.models import AccessScope
from portal.accounts.viewer import SYSTEM, Viewer

HIDDEN_TABLE, HIDDEN_SQL = "(a hidden table)", "(hidden, as it reads a table that you may not see)"
HIDDEN_TEST = "(a test that reads a hidden table)"
_JOINED_WORDS = re.compile(r"\b[^\W_]*+_\w*+")
_DOTTED_NAME = re.compile(r"(?<![\w-])`?[\w-]++(?:`?[.:]`?[\w*$-]++)++`?")
_RESOURCE = re.compile(r"projects/([^/\s]++)/datasets/(\w++)(?:/tables/[^/\s]++)?")
# SQL also names the hidden table's columns, so all of it goes.
_SQL_KEYS = ("sqlExpression", "sqlStatement", "rowFilter", "failingRowsQuery", "resolvedSql")


class HiddenNames:
    """`table_id` is the visible table's. A name without a project is in that table's project."""

    def __init__(self, scope_keys: Iterable[str]) -> None:
        self._keys = [key for key in scope_keys if key.startswith("bigquery:")]
        self._datasets = {tuple(re.split("[.:]", each.lower())[-2:]) for each in self._keys}

    @functools.cached_property
    def _tests(self) -> set[str]:
        return set(RevealingName.objects.filter(scope_key__in=self._keys).values_list("name", flat=True))

    @classmethod
    def for_user(cls, user: Viewer) -> Self:
        if user.sees_every_scope:
            return cls([])
        # A user object lives for one request.
        if "_hidden_names" not in vars(user):
            vars(user)["_hidden_names"] = cls(user.hidden_scope_keys)
        return vars(user)["_hidden_names"]

    @classmethod
    def for_readers_of(cls, scope_id: int) -> Self:
        """Hides all that someone who may see this scope might not see."""
        parent = AccessScope.objects.filter(pk=scope_id).exclude(parent=None).values("parent")
        closed = Q(restricted=True) | (Q(parent__restricted=True) & ~Q(parent__in=parent))
        return cls(AccessScope.objects.filter(closed).exclude(pk=scope_id).values_list("key", flat=True))

    def in_text(self, text: str, table_id: str) -> str:
        if not self._datasets:
            return text
        project = re.split("[.:]", table_id.lower())[-3:][0]

        def hide(match: re.Match[str]) -> str:
            parts = re.split("[.:]", ".".join(match.groups() or [match[0]]).replace("`", "").lower())
            places = [(project, parts[0]), *pairwise(parts)]
            return HIDDEN_TABLE if self._datasets.intersection(places) else match[0]

        text = _DOTTED_NAME.sub(hide, _RESOURCE.sub(hide, text))
        return _JOINED_WORDS.sub(lambda word: HIDDEN_TEST if word[0] in self._tests else word[0], text)

    def in_json(self, value: Any, table_id: str, key: str = "") -> Any:
        if not self._datasets:
            return value
        if isinstance(value, dict):
            return {name: self.in_json(each, table_id, name) for name, each in value.items()}
        if isinstance(value, list):
            return [self.in_json(each, table_id, key) for each in value]
        if isinstance(value, str) and (shown := self.in_text(value, table_id)) != value:
            return HIDDEN_SQL if key in _SQL_KEYS else shown
        return value


def names_a_hidden_entry(name: str, entry: Entry, actor: Viewer = SYSTEM) -> bool:
    """Says whether some of those who see `entry` may not see the one with this name."""
    other = entry_for_each(Entry.objects.visible_to(actor), [name])[name]
    if not isinstance(other, Entry):
        return False
    closed = AccessScope.objects.filter(Q(pk=other.scope_id) | Q(children=other.scope_id), restricted=True)
    return closed.exclude(pk=entry.scope_id).exclude(children=entry.scope_id).exists()


def with_replacement_hidden(status: dict[str, Any], entry: Entry) -> dict[str, Any]:
    """An earlier deprecation of `entry` may name a table that has been restricted since."""
    if status.get("replacement") and names_a_hidden_entry(str(status["replacement"]), entry):
        return status | {"replacement": HIDDEN_TABLE}
    return status
