"""Changing where owners come from, and seeing the effect first."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction
from django.db.models import Max, Sum

from catalog_app.aspects.current import aspects_by_entry
from catalog_app.aspects.fields import fields_of
from catalog_app.aspects.models import AspectType
from catalog_app.derived import refresh_soon
from catalog_app.edits.kept import release_kept_edits
from catalog_app.entries.models import TABLE_KINDS, Entry
from catalog_app.entries.owner_names import key_of_owner, listed_names
from catalog_app.entries.refresh_queue import REFRESH_JOB, Cause
from catalog_app.index.models import DocumentCount
from catalog_app.ownership.claims import DEFAULT_FIELDS, RULES, dissenting, stated_owners, winning
from catalog_app.ownership.models import OwnershipPolicy
from catalog_app.ownership.rules import PORTAL_TYPE, OwnershipRules
from catalog_app.ownership.shards import share_claims
from portal.accounts.models import User
from portal.accounts.viewer import Viewer
from portal.audit import log
from portal.db.locks import lock_catalog
from portal.errors import InvalidFields
from portal.sources.models import Source
from portal.sources.services import split_names
from portal.work.models import Job

PREVIEW_TABLES = 2000


def described(policy: OwnershipPolicy) -> dict[str, Any]:
    return {
        "aspect_type": policy.aspect_type.key if policy.aspect_type else None,
        "fields": policy.fields,
        "order": policy.order,
        "team_labels": policy.team_labels,
        "on_call_labels": policy.on_call_labels,
    }


def mappable_types() -> list[AspectType]:
    usable = AspectType.objects.filter(deleted_at=None, holds_data=False).exclude(key=str(PORTAL_TYPE))
    return [each for each in usable if each.is_curated and not each.is_system]


def draft_policy(**changes: Any) -> OwnershipPolicy:
    """Returns the current policy with these changes, checked and not saved."""
    wanted = described(OwnershipPolicy.current()) | changes
    aspect_type = next((each for each in mappable_types() if each.key == wanted["aspect_type"]), None)
    fields = {role: name for role, name in wanted["fields"].items() if name}
    problems = {}
    if wanted["aspect_type"] and aspect_type is None:
        problems["aspect_type"] = f"The portal has no custom aspect type {wanted['aspect_type']!r}."
    if problem := _mapping_problem(fields, aspect_type):
        problems["fields"] = problem
    order = wanted["order"]
    if "aspect" not in order or not set(order) <= set(RULES) or len(set(order)) != len(order):
        problems["order"] = "Name aspect, and contacts or labels if you want them, each once."
    labels = {
        name: split_names([text.lower() for text in wanted[name]])
        for name in ("team_labels", "on_call_labels")
    }
    for name, keys in labels.items():
        if len(keys) > 20 or any(len(key) > 63 for key in keys):
            problems[name] = "Give at most 20 label keys, of at most 63 characters each."
    if problems:
        raise InvalidFields(problems)
    return OwnershipPolicy(pk=1, aspect_type=aspect_type, fields=fields, order=order, **labels)


def _mapping_problem(fields: dict[str, str], aspect_type: AspectType | None) -> str:
    if unknown := fields.keys() - DEFAULT_FIELDS.keys():
        return f"{min(unknown)} is not one of {', '.join(DEFAULT_FIELDS)}."
    if "team" not in fields:
        return "Choose the field that holds the team."
    if len(set(fields.values())) != len(fields):
        return "A field can be mapped only once."
    if aspect_type:
        known = [name for name, each in fields_of(aspect_type.template).items() if each.takes_text]
        if missing := sorted(set(fields.values()) - set(known)):
            return (
                f"{aspect_type.title} has no plain field {missing[0]!r}. It has {', '.join(known) or 'none'}."
            )
    return ""


@transaction.atomic
def save_policy(policy: OwnershipPolicy, *, actor: Viewer) -> None:
    lock_catalog()
    before = described(OwnershipPolicy.current())
    if before == described(policy):
        return
    policy.save()
    log.record("ownership_policy.changed", policy, "ownership", actor, before=before, after=described(policy))
    refresh_soon(Entry.objects.values_list("pk", flat=True), Cause.of("ownership set-up", actor))
    for source in Source.objects.filter(write_back=True):
        release_kept_edits(source)


def is_being_applied() -> bool:
    return Job.objects.filter(kind=REFRESH_JOB).exists()


@dataclass
class Preview:
    tables: int
    examined: int = 0
    owned_now: int = 0
    owned: int = 0
    inherited: int = 0
    disputed: int = 0
    changing: int = 0
    by_rule: Counter[str] = field(default_factory=Counter)
    label_keys: Counter[str] = field(default_factory=Counter)
    examples: list[dict[str, Any]] = field(default_factory=list)

    @property
    def unowned(self) -> int:
        return self.examined - self.owned


def preview_policy(policy: OwnershipPolicy, user: User) -> Preview:
    """Exact up to PREVIEW_TABLES tables.

    Past that it examines half as many, spread evenly over the catalog.
    """
    rules, visible = OwnershipRules(policy), Entry.objects.visible_to(user)
    tables = visible.live().tables()
    counts = DocumentCount.objects.visible_to(user).filter(kind__in=TABLE_KINDS)
    preview = Preview(tables=counts.aggregate(all=Sum("number", default=0))["all"])
    if preview.tables > PREVIEW_TABLES:
        step, last = -(-2 * preview.tables // PREVIEW_TABLES), Entry.objects.aggregate(last=Max("id"))["last"]
        tables = tables.filter(pk__any=range(0, last + 1, step))
    sample = list(tables.order_by("id"))
    known, level = {entry.name_key: entry for entry in sample}, sample
    while wanted := {entry.parent_key for entry in level if entry.parent_key} - known.keys():
        level = list(visible.filter(name_key__any=wanted))
        known |= {entry.name_key: entry for entry in level}
    aspects = aspects_by_entry((entry.pk for entry in known.values()), rules.read_types)
    for entry in known.values():
        entry.claims = rules.claims_of(entry, aspects[entry.pk])
    share_claims([entry for entry in sample if entry.family], rules)
    for table in sample:
        chain = [table]
        while (
            not winning(chain[-1].claims)
            and (key := chain[-1].parent_key) in known
            and known[key] not in chain
        ):
            chain.append(known[key])
        _count(preview, table, chain[-1])
    return preview


def _count(preview: Preview, table: Entry, decider: Entry) -> None:
    preview.examined += 1
    preview.owned_now += bool(table.owners)
    preview.label_keys.update(table.labels.keys())
    claim, owners = winning(decider.claims), stated_owners(decider.claims)
    if claim:
        preview.owned += 1
        preview.by_rule[claim["rule"]] += 1
        preview.inherited += decider is not table
        preview.disputed += bool(dissenting(decider.claims, owners))
    if set(map(key_of_owner, owners)) != set(map(key_of_owner, table.named_owners)):
        preview.changing += 1
        if len(preview.examples) < 8:
            before, after = table.owner_names or None, listed_names(owners) or None
            preview.examples.append({"table": table.label, "before": before, "after": after})
