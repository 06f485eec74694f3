"""What teams have said about how their tables are watched."""

import calendar
import contextlib
import re
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from catalog_app.entries.lookup import entry_for_each
from catalog_app.entries.models import Entry
from catalog_app.ownership.permissions import acting_owner_ids, check_maintains, check_maintains_anything
from catalog_app.search.finder import all_matches
from portal.accounts.viewer import SYSTEM, Viewer
from portal.as_code.kinds import Document, Kind, Outcome, check_keys
from portal.as_code.values import located, text_at, texts_at
from portal.audit import log
from portal.errors import InvalidFields, NotAllowed, PortalError
from portal.files.yaml_files import Located
from portal.work.jobs import JobContext
from quality_app.monitors.models import MonitorSetting

JOB = "quality.resolve_monitor_settings"
Target = MonitorSetting.Target
FIELDS = ("sensitivity", "paging", "quiet")
_MOST_QUIET_PERIODS = 100


class Settings:
    """All settings, for looking many tables up."""

    def __init__(self) -> None:
        self._usual = MonitorSetting()
        self._by_place: dict[tuple[str, str], MonitorSetting] = {}
        self._by_search: dict[int, MonitorSetting] = {}
        for each in MonitorSetting.objects.select_related("entry").order_by("id"):
            self._by_search.update(dict.fromkeys(each.entry_ids, each))
            if each.entry:
                self._by_place[each.target, _place_of(each.entry, each.target)] = each

    def of(self, entry: Entry) -> MonitorSetting:
        own = (self._by_place.get((each, _place_of(entry, each))) for each in (Target.TABLE, Target.DATASET))
        return next(filter(None, own), None) or self._by_search.get(entry.pk) or self._usual


def tables_turned_off() -> list[int]:
    covered = Q()
    for each in MonitorSetting.objects.filter(sensitivity="off").prefetch_related("entry"):
        if each.entry is None:
            covered |= Q(pk__any=each.entry_ids)
        elif each.target == Target.DATASET:
            covered |= Q(parent_key=each.entry.name_key)
        else:
            covered |= Q(family=each.entry.family) if each.entry.family else Q(pk=each.entry.pk)
    if not covered:
        return []
    settings, tables = Settings(), Entry.objects.filter(covered).only("project", "dataset", "family")
    return [each.pk for each in tables if settings.of(each).sensitivity == "off"]


def _place_of(entry: Entry, target: str) -> str:
    return f"{entry.project}.{entry.dataset}" if target == Target.DATASET else str(entry.family or entry.pk)


def visible_settings(viewer: Viewer) -> QuerySet[MonitorSetting]:
    """A search may name anything, so only its author and those who see everything get it."""
    if viewer.sees_every_scope:
        return MonitorSetting.objects.all()
    return MonitorSetting.objects.filter(
        Q(entry__in=Entry.objects.visible_to(viewer)) | Q(entry=None, author=viewer.person)
    )


def _found_by(setting: MonitorSetting) -> list[int]:
    """Unless a steward has written it, a search covers only its author's own tables."""
    author: Any = setting.author or SYSTEM
    found = Entry.objects.tables().filter(pk__any=all_matches(author, setting.name, {}, to_change=True))
    return list(
        (found if author.is_steward else found.owned_by(acting_owner_ids(author))).values_list(
            "pk", flat=True
        )
    )


def resolve_searches(context: JobContext) -> Iterator[None]:
    for setting in MonitorSetting.objects.filter(target=Target.SEARCH).select_related("author"):
        with contextlib.suppress(PortalError):
            MonitorSetting.objects.filter(pk=setting.pk).update(entry_ids=_found_by(setting))
    yield


def _checked_period(text: str) -> str:
    if (name := text.strip().capitalize().removesuffix("s")) in calendar.day_name:
        return name
    with contextlib.suppress(ValueError):
        days = [date.fromisoformat(each.strip()) for each in re.split(r"/| to ", text)]
        if len(days) <= 2 and days == sorted(days):
            return "/".join(map(str, days))
    forms = "a weekday, a day such as 2026-12-25, or a period such as 2026-12-24/2026-12-26"
    raise InvalidFields({"quiet": f"{text[:80]!r} is not {forms}."})


def _setting_for(target: str, name: str, actor: Viewer) -> MonitorSetting:
    if target not in Target.values or not (name := name.strip()):
        raise InvalidFields({"name": "Name a table, a dataset or a search."})
    entry = None
    if target != Target.SEARCH:
        entries = Entry.objects.visible_to(actor).live()
        found = entry_for_each(
            entries.tables() if target == Target.TABLE else entries.filter(kind="dataset"), [name]
        )[name]
        if isinstance(found, PortalError):
            raise InvalidFields({"name": str(found)})
        entry, name = found, found.unique_label
    own = MonitorSetting.objects.filter(target=target, **({"entry": entry} if entry else {"name": name}))
    setting = own.select_for_update().first() or MonitorSetting(
        target=target, name=name, entry=entry, author=actor.person
    )
    _check_may_change(setting, actor)
    return setting


def stored_setting(target: str, name: str, actor: Viewer) -> MonitorSetting | None:
    """Finds it by any spelling of its name."""
    with contextlib.suppress(PortalError), transaction.atomic():
        return setting if (setting := _setting_for(target, name, actor)).pk else None
    return None


def _check_may_change(setting: MonitorSetting, actor: Viewer) -> None:
    check_maintains(actor, setting.entry) if setting.entry else check_maintains_anything(actor)
    if not (setting.entry or actor.is_steward or setting.author == actor.person):
        raise NotAllowed("Only its author and stewards change the setting for this search.")


def document_of(setting: MonitorSetting) -> Document:
    return {setting.target: setting.name} | {name: getattr(setting, name) for name in FIELDS}


@transaction.atomic
def save_setting(
    target: str, name: str, values: Mapping[str, Any], *, actor: Viewer
) -> tuple[Document | None, MonitorSetting]:
    """What `values` leaves out stays as it is. Returns what was set before, and the setting."""
    setting = _setting_for(target, name, actor)
    before = document_of(setting) if setting.pk else None
    for field, choices in (("sensitivity", MonitorSetting.Sensitivity), ("paging", MonitorSetting.Paging)):
        if (value := values.get(field) or getattr(setting, field)) not in choices.values:
            raise InvalidFields({field: f"Give one of {', '.join(choices.values)}."})
        setattr(setting, field, str(value))
    if len(quiet := values.get("quiet", setting.quiet)) > _MOST_QUIET_PERIODS:
        raise InvalidFields({"quiet": f"Give at most {_MOST_QUIET_PERIODS} periods."})
    setting.quiet = list(dict.fromkeys(map(_checked_period, quiet)))
    try:
        setting.entry_ids = [] if setting.entry else _found_by(setting)
    except InvalidFields as error:
        raise InvalidFields({"name": " ".join(error.problems.values())}) from error
    setting.save()
    if (after := document_of(setting)) != before:
        log.record("monitors.set", setting.entry or setting, setting.name, actor, before=before, after=after)
    return before, setting


@transaction.atomic
def remove_setting(setting: MonitorSetting, *, actor: Viewer) -> None:
    _check_may_change(setting, actor)
    log.record("monitors.unset", setting.entry or setting, setting.name, actor, before=document_of(setting))
    setting.delete()


def _export() -> Iterator[tuple[list[str], Document]]:
    return (([each.target, each.name], document_of(each)) for each in MonitorSetting.objects.all())


def _apply(document: Located, outcome: Outcome) -> None:
    check_keys(document, document, "monitors", ["kind", *Target.values, *FIELDS])
    if len(targets := [each for each in Target.values if each in document]) != 1:
        raise document.error("Give one of table, dataset and search.")
    values: dict[str, Any] = {name: text_at(document, name) for name in FIELDS[:2]}
    # YAML reads a bare `off` as false.
    values["sensitivity"] = (
        "off" if values["sensitivity"].lower() == "false" else values["sensitivity"] or "normal"
    )
    values |= {"paging": values["paging"] or "auto", "quiet": texts_at(document, "quiet")}
    with located(document):
        before, setting = save_setting(targets[0], text_at(document, targets[0]), values, actor=SYSTEM)
    outcome.compare(f"monitors of {setting.name}", before, document_of(setting))


KIND = Kind("monitors", 95, "monitors", _export, _apply)
