"""Tells those who follow a table or a term how it differs from what they were last told."""

from collections.abc import Iterator
from typing import Any

from catalog_app.aspects.current import aspects_of, system_data
from catalog_app.conversations.models import Follow
from catalog_app.entries.columns import columns_of
from catalog_app.entries.models import Entry
from catalog_app.terms.models import Term
from portal.accounts.models import User
from portal.inbox.models import Notice

Facts = dict[str, Any]
_MOST_COLUMNS_NAMED = 5
_TROUBLE = {"failed": "It has an incident.", "upstream failing": "A table that feeds it has an incident."}


def _facts_of(entry: Entry) -> Facts:
    facts = {"is_deleted": bool(entry.deleted_at), "state": entry.lifecycle, "owners": entry.owner_names}
    if entry.is_term:
        term = Term.objects.get(pk=entry.pk)
        return facts | {"state": term.status, "definition": term.definition}
    columns = columns_of(system_data(aspects_of(entry), "schema"))
    return facts | {"health": entry.health, "columns": {each.path: each.data_type for each in columns}}


def _news(before: Facts, now: Facts) -> Iterator[str]:
    changed = {name for name in now if now[name] != before.get(name)}
    if "is_deleted" in changed:
        yield "It was deleted." if now["is_deleted"] else "It is back."
        return
    if "state" in changed:
        yield f"It is now {now['state']}." if now["state"] else f"It is no longer {before['state']}."
    if "owners" in changed:
        yield f"It is now owned by {now['owners'] or 'nobody'}."
    if "definition" in changed:
        yield f"It now means: {now['definition'][:300]}"
    if "health" in changed and (now["health"] in _TROUBLE or before["health"] == "failed"):
        yield _TROUBLE.get(now["health"], "Its incident is over.")
    if "columns" in changed:
        old, new = before["columns"], now["columns"]
        for word, names in (
            ("dropped", [each for each in old if each not in new]),
            ("retyped", [each for each in old if new.get(each, old[each]) != old[each]]),
            ("added", [each for each in new if each not in old]),
        ):
            if names:
                more = len(names[_MOST_COLUMNS_NAMED:])
                named = ", ".join(names[:_MOST_COLUMNS_NAMED]) + (f" and {more:,} more" if more else "")
                yield f"Columns {word}: {named}."


def set_following(entry: Entry, user: User, *, follows: bool) -> None:
    if follows:
        Follow.objects.get_or_create(entry=entry, user=user, defaults={"known": _facts_of(entry)})
    else:
        Follow.objects.filter(entry=entry, user=user).delete()


def tell_followers(entry_ids: list[int]) -> None:
    facts: dict[int, Facts] = {}
    for follow in Follow.objects.filter(entry__any=entry_ids, user__is_active=True).select_related("entry"):
        entry = follow.entry
        now = facts[entry.pk] = facts.get(entry.pk) or _facts_of(entry)
        if news := " ".join(_news(follow.known, now)):
            name = entry.display_name if entry.is_term else entry.label
            Notice.objects.create(
                user_id=follow.user_id,
                scope_id=entry.scope_id,
                text=f"{name}: {news}",
                url=entry.get_absolute_url(),
            )
        if now != follow.known:
            Follow.objects.filter(pk=follow.pk).update(known=now)
