"""Turns the teams that were people's addresses into people, and gives every entry its list of owners."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.db import migrations

_ADDRESS = re.compile(r"\w[\w.+'-]{0,63}@[\w-]{1,63}(?:\.[\w-]{1,63}){0,8}")
_STARTS_WITH_PERSON = re.compile(rf'(?:"[^"@]*")?[^,;@]*?(?<![\w.+-])({_ADDRESS.pattern})')
_NAMED_CONTACTS = """
    SELECT team_id, array_agg(DISTINCT lower(coalesce(claim ->> 'address', '')))
    FROM catalog_app_entry, jsonb_path_query_first(claims, '$[*] ? (@.team != "")') claim
    WHERE inherited_from_id IS NULL AND team_id IS NOT NULL GROUP BY team_id
"""
_FILL_ENTRIES = """
    UPDATE catalog_app_entry entry SET
        owner_ids = array_remove(ARRAY[team_id], NULL),
        owners = coalesce((
            SELECT jsonb_build_array(jsonb_build_object('id', id, 'name', name, 'email', nullif(address, '')))
            FROM catalog_app_owner WHERE id = entry.team_id
        ), '[]'),
        claims = coalesce((
            SELECT jsonb_agg(claim - 'team' - 'address' || jsonb_build_object('owners', CASE
                WHEN claim ->> 'team' = '' THEN '[]'
                ELSE jsonb_build_array(jsonb_build_object('name', claim -> 'team', 'address', ''))
            END) ORDER BY place)
            FROM jsonb_array_elements(claims) WITH ORDINALITY listed(claim, place)
        ), '[]')
    WHERE team_id IS NOT NULL OR claims <> '[]'
"""
_FILL_BULK_ROWS = """
    UPDATE catalog_app_bulkrow SET owners_before = jsonb_build_array(jsonb_build_object(
        'id', (SELECT min(coalesce(merged_into_id, id)) FROM catalog_app_owner WHERE name = team_before),
        'name', team_before,
        'email', NULL
    )) WHERE team_before <> ''
"""
_FILL_CONFLICTS = """
    UPDATE catalog_app_aspectedit
    SET disputed = to_jsonb(string_to_array(substring(item.reason FROM ': (.*)[.]$'), ', '))
    FROM portal_outboxitem item
    WHERE item.id = item_id AND item.state = 'conflict' AND item.reason LIKE '%: %.'
"""


def make_people(apps: Any, editor: Any) -> None:
    owners = apps.get_model("catalog_app", "Owner").objects
    for team in owners.filter(name__contains="@").order_by("merged_into", "id"):
        if found := _STARTS_WITH_PERSON.match(team.name):
            name = team.name[: found.start(1)].strip(" <(\"'")
            _make_person(apps, team, found[1].lower(), name if name and ":" not in name else found[1])
    # A contact with a name and an address made a team of that name.
    with editor.connection.cursor() as cursor:
        cursor.execute(_NAMED_CONTACTS)
        said = dict(cursor.fetchall())
    for team in owners.filter(pk__in=said, address="", merged_into=None).exclude(name__contains="@"):
        addresses = [found[0] for text in said[team.pk] if (found := _ADDRESS.search(text))]
        if (
            team.is_curated
            or re.search(r"\b(team|squad|group)\b", team.key)
            or "group:" in str(said[team.pk])
        ):
            continue
        if len(addresses) == len(said[team.pk]) == 1:
            _make_person(apps, team, addresses[0], team.name)
        elif "" in said[team.pk]:
            # An aspect or a label names it too, so it is a team and the addresses are its spellings.
            for address in addresses:
                alias = {"name": address, "address": address, "words": team.words, "merged_into": team}
                owners.get_or_create(key=address[:200], defaults=alias)


def _make_person(apps: Any, team: Any, address: str, name: str) -> None:
    """The row stays, with all that refers to it, unless another spelling has become that person already."""
    owners = apps.get_model("catalog_app", "Owner").objects
    person = owners.filter(key=address[:200]).first()
    if person is None:
        words = " ".join(re.findall(r"[^\W_]+", (name if "@" in name else f"{name} {address}").casefold()))
        owners.filter(pk=team.pk).update(key=address[:200], address=address, name=name, words=f" {words} ")
        return
    if team.merged_into_id:
        return
    person = person.merged_into or person
    person.members.add(*team.members.all())
    person.description, person.on_call = (
        person.description or team.description,
        person.on_call or team.on_call,
    )
    person.contacts = list(dict.fromkeys(person.contacts + team.contacts))
    person.is_curated |= team.is_curated
    person.save()
    owners.filter(merged_into=team).update(merged_into=person)
    owners.filter(pk=team.pk).update(is_curated=False)
    for model in ("catalog_app.Confirmation", "catalog_app.CoverageStep", "quality_app.Channel"):
        apps.get_model(model).objects.filter(team_id=team.pk).update(team_id=person.pk)


def record_past_changes(apps: Any, editor: Any) -> None:
    """The evidence was read from bulk changes so far. The audit log has the single edits."""
    model = apps.get_model("catalog_app", "OwnerChange")
    covered: set[tuple[Any, int]] = set()
    past = [*_bulk_moves(apps, covered), *_edited_moves(apps, covered)]
    model.objects.bulk_create((model(**each) for each in sorted(past, key=lambda each: each["at"])), 2000)


def _bulk_moves(apps: Any, covered: set[tuple[Any, int]]) -> Iterator[dict[str, Any]]:
    undos = apps.get_model("portal", "AuditRecord").objects.filter(action="bulk_change.undoing")
    undo_of = {record.batch: record for record in undos}
    rows = apps.get_model("catalog_app", "BulkRow").objects.filter(
        state__in=["applied", "undone", "not_undone"]
    )
    for row in rows.filter(wanted__owner__has_key="team").select_related("change__author").iterator(2000):
        change, team = row.change, row.wanted["owner"]["team"]
        covered.add((change.batch, row.entry_id))
        if team.casefold() == row.team_before.casefold():
            continue
        before, author = [row.team_before] if row.team_before else [], change.author
        how = "bulk change" if change.origin == "search" else change.origin
        moved = {"entry_id": row.entry_id, "at": change.applied_at, "before": before, "after": [team]}
        yield moved | {"how": how, "by_name": author.username if author else "a command"}
        if row.state == "undone" and (undo := undo_of.get(change.batch)):
            back = {"at": undo.at, "before": [team], "after": before}
            yield moved | back | {"how": "undo", "by_name": undo.actor_name or "a command"}


def _edited_moves(apps: Any, covered: set[tuple[Any, int]]) -> Iterator[dict[str, Any]]:
    policy = apps.get_model("catalog_app", "OwnershipPolicy").objects.first()
    types = apps.get_model("catalog_app", "AspectType").objects.filter(holds_data=False)
    chosen = types.filter(
        **{"pk": policy.aspect_type_id} if policy and policy.aspect_type_id else {"type_id": "ownership"}
    )
    fields: dict[str, str] = defaultdict(lambda: policy.fields["team"] if policy else "team")
    fields["_portal.global.ownership"] = "team"
    records = apps.get_model("portal", "AuditRecord").objects.filter(
        subject_type="catalog_app.entry",
        subject_id__in=apps.get_model("catalog_app", "Entry").objects.values("pk"),
        context__aspect__in=[*fields, *chosen.values_list("key", flat=True)],
    )
    for record in records.iterator(2000):
        before, after = (
            _names_at(data, fields[record.context["aspect"]]) for data in (record.before, record.after)
        )
        if before != after and (record.batch, record.subject_id) not in covered:
            is_ours = record.origin == "portal"
            said = {
                "how": "edit" if is_ours else "sync",
                "by_name": record.actor_name or ("a command" if is_ours else ""),
            }
            yield {"entry_id": record.subject_id, "at": record.at, "before": before, "after": after} | said


def _names_at(data: Any, field: str) -> list[str]:
    for step in field.split("."):
        data = data.get(step) if isinstance(data, dict) else None
    return [str(each) for each in (data if isinstance(data, list) else [data]) if each]


def read_owners_again(apps: Any, editor: Any) -> None:
    """Only today's code can find the further owners. `migrate` does these jobs before it ends."""
    entries = apps.get_model("catalog_app", "Entry").objects.exclude(claims=[], contact_addresses=[])
    ids = list(entries.order_by("id").values_list("pk", flat=True))
    for start in range(0, len(ids), 20_000):
        payload = {"entries": ids[start : start + 20_000], "cause": {"how": ""}}
        apps.get_model("portal", "Job").objects.create(kind="catalog.refresh_entries", payload=payload)


class Migration(migrations.Migration):
    dependencies = [
        ("catalog_app", "0008_people_as_owners"),
        ("portal", "0004_sign_on"),
        ("quality_app", "0002_people_as_owners"),
    ]

    operations = [
        migrations.RunSQL(_FILL_BULK_ROWS),
        migrations.RunSQL(_FILL_CONFLICTS),
        migrations.RunPython(make_people),
        migrations.RunSQL(_FILL_ENTRIES),
        migrations.RunPython(record_past_changes),
        migrations.RunPython(read_owners_again),
    ]
