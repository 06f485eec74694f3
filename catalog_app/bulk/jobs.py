"""Checks, applies and undoes a bulk change, a batch of rows at a time."""

import contextlib
import time
from collections.abc import Container, Iterator
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone

from catalog_app.aspects.models import AspectType
from catalog_app.bulk import followers, other_places
from catalog_app.bulk.models import BulkChange, BulkRow
from catalog_app.bulk.plans import Planner, Step, keeps_empty_after_undo
from catalog_app.edits.aspects import editable_types
from catalog_app.edits.editor import OwnershipEditor
from catalog_app.edits.owners import target_among
from catalog_app.entries.lookup import entry_for_each
from catalog_app.entries.models import Entry
from catalog_app.index import backlog
from catalog_app.ownership.permissions import check_maintains, speaks_for_any
from catalog_app.ownership.rules import PORTAL_TYPE
from portal import progress
from portal.accounts.viewer import SYSTEM, Viewer
from portal.audit import log
from portal.db.locks import lock_catalog, previewing, turn_size
from portal.db.rows import update_rows
from portal.errors import ChangedMeanwhile, InvalidFields, NotAllowed, PortalError, StateConflict
from portal.work import jobs
from portal.work.jobs import JobContext
from portal.work.models import Job

JOB = "catalog.work_on_bulk_change"
ROWS_PER_BATCH = 400
# After this long a worker joins in, since the command may have been stopped.
_HEAD_START_SECONDS = 30
_SECONDS_BETWEEN_COUNTS = 1
_PREVIEWS_KEPT_FOR = timedelta(days=7)
State, RowState = BulkChange.State, BulkRow.State
_HOW = {"search": "bulk change", "file": "file", "handover": "handover", "review": "review"}
# By the change's state: the rows that are left to do, and its state when there are none.
_PHASES: dict[str, tuple[str, str]] = {
    State.CHECKING: (RowState.UNCHECKED, State.PREVIEW),
    State.APPLYING: (RowState.READY, State.APPLIED),
    State.UNDOING: (RowState.APPLIED, State.UNDONE),
}
_STATES_IN_WORDS: dict[str, str] = {
    State.CHECKING: "is still being checked",
    State.PREVIEW: "has not been applied",
    State.APPLYING: "is being applied",
    State.APPLIED: "has been applied",
    State.UNDOING: "is being undone",
    State.UNDONE: "has been undone",
}


def begin(change: BulkChange) -> BulkChange:
    """Does the first batch at once, unless it starts a long check.

    It leaves the rest to a worker, or to a command's call of `finish`.
    """
    is_long_check = change.state == State.CHECKING and change.rows.count() > ROWS_PER_BATCH
    is_done = not is_long_check and advance(change.pk, is_first=True)
    change = BulkChange.objects.get(pk=change.pk)
    if not is_done:
        jobs.enqueue(JOB, {"change": change.pk}, head_start=0 if change.acting_id else _HEAD_START_SECONDS)
    return change


def finish(change: BulkChange) -> BulkChange:
    """Does all that is left of the change, for a command that waits for it."""
    counted_at = 0.0
    while change.is_busy and not advance(change.pk):
        backlog.keep_up(change.batch, is_done=False)
        # Counting reads every row, so after each batch it would take quadratic time.
        if time.monotonic() - counted_at < _SECONDS_BETWEEN_COUNTS:
            continue
        counts, counted_at = change.counts(), time.monotonic()
        total, left = sum(counts.values()), counts.get(_PHASES[change.state][0], 0)
        progress.report(f"{change.get_state_display()} {total:,} rows", total - left, total)
    backlog.keep_up(change.batch, is_done=True)
    Job.objects.filter(kind=JOB, payload={"change": change.pk}, attempts=0, due_at__gt=Now()).delete()
    progress.report("")
    return BulkChange.objects.get(pk=change.pk)


def work_on_change(context: JobContext) -> Iterator[None]:
    change = BulkChange.objects.filter(pk=context.payload["change"]).first()
    done = False
    while change and not done:
        with context.commit():
            done = advance(change.pk)
        backlog.keep_up(change.batch, is_done=done)
        yield


@transaction.atomic
def apply_change(change: BulkChange, *, actor: Viewer) -> BulkChange:
    """Rows with problems are left out, and so are entries that have changed since the preview."""
    if change.applied_at is None and change.author != actor.person:
        raise NotAllowed("Only the person who prepared a change can apply it.")
    return _enter(change, State.PREVIEW, State.APPLYING, actor, applied_at=timezone.now())


@transaction.atomic
def undo_change(change: BulkChange, *, actor: Viewer) -> BulkChange:
    """What somebody has changed again since stays as it is."""
    if not actor.is_steward and change.author != actor.person:
        raise NotAllowed("Only a steward or the person who made a change can undo it.")
    return _enter(change, State.APPLIED, State.UNDOING, actor)


def _enter(change: BulkChange, now: str, then: str, actor: Viewer, **fields: object) -> BulkChange:
    lock_catalog()
    if not BulkChange.objects.filter(pk=change.pk, state=now).update(
        state=then, acting=actor.person, **fields
    ):
        change.refresh_from_db()
        raise StateConflict(f"This change {_STATES_IN_WORDS[change.state]}, so nothing was done.")
    log.record(f"bulk_change.{then}", change, change.title, actor, batch=change.batch)
    return begin(change)


def forget_old_previews() -> None:
    BulkChange.objects.filter(
        state=State.PREVIEW, created_at__lt=timezone.now() - _PREVIEWS_KEPT_FOR
    ).delete()


@transaction.atomic
def advance(change_id: int, *, is_first: bool = False) -> bool:
    """Checks, applies or undoes some more rows. Returns True once nothing is left to do."""
    own = BulkChange.objects.filter(pk=change_id)
    is_check = own.filter(state=State.CHECKING).exists()
    if not is_check:
        lock_catalog()
    change = own.select_related("acting").select_for_update(no_key=True, of=["self"]).first()
    if change is None or not change.is_busy or is_check != (change.state == State.CHECKING):
        return change is None or not change.is_busy
    waiting, end = _PHASES[change.state]
    left = change.rows.filter(state=waiting)
    goes_at_once = is_check or (is_first and left.count() <= ROWS_PER_BATCH)
    size = ROWS_PER_BATCH if goes_at_once else turn_size(ROWS_PER_BATCH)
    rows = list(left[: size + 1])
    is_last, rows = len(rows) <= size, rows[:size]
    types = {each.key: each for each in editable_types(SYSTEM)}
    if change.state == State.CHECKING:
        with previewing():
            _check(change, rows, types)
    else:
        _edit(change, rows, types, is_last=is_last)
    checked = ["entry", "name", "wanted", "team_before", "owners_before", "steps"] if is_check else []
    update_rows(rows, ["state", "message", *checked])
    if is_last and change.state == State.CHECKING:
        if followers.add_rows_to_check(change):
            return change.rows.count() <= ROWS_PER_BATCH and advance(change_id)
        followers.list_followers(change)
    if is_last:
        BulkChange.objects.filter(pk=change.pk).update(state=end)
    return is_last


def _check_may_go_on(change: BulkChange, row: BulkRow, entry: Entry, moved: Container[object]) -> None:
    actor = change.actor
    if change.state == State.UNDOING:
        # An undo takes back what was given away.
        had = [each["id"] for each in row.owners_before]
        if not speaks_for_any(actor, [*entry.owner_ids, *had]):
            raise NotAllowed("You are no longer a member of the team that had it.")
    elif entry.inherited_from_id not in moved and not (entry.family and entry.family in moved):
        check_maintains(actor, entry)
        # A leaver may well be deactivated between the preview and now.
        if "leaver" not in row.wanted and (entry.team.name if entry.team else "") != row.team_before:
            raise StateConflict(f"Since then, its owner was changed to {entry.owner_names or 'nobody'}.")


def _told(row: BulkRow, error: PortalError) -> str:
    problems = error.problems if isinstance(error, InvalidFields) else {"": str(error)}
    headers, sentences = row.wanted.get("headers", {}), []
    for name, cause in problems.items():
        header = next((headers[key] for key in headers if name == key or name.startswith(f"{key}.")), "")
        place = [f"Row {row.number}" if row.number else "", f"column {header}" if header else name]
        sentences.append(": ".join(filter(None, [", ".join(filter(None, place)), cause])))
    return " ".join(sentences)


def _check(change: BulkChange, rows: list[BulkRow], types: dict[str, AspectType]) -> None:
    actor = change.actor
    visible = Entry.objects.visible_to(actor).live()
    named = entry_for_each(visible, {row.name for row in rows if row.entry_id is None})
    for row in (each for each in rows if each.entry_id is None):
        if isinstance(found := named[row.name], Entry):
            row.entry_id = found.pk
        else:
            row.state, row.message = RowState.PROBLEM, _told(row, InvalidFields({"table": str(found)}))
    entry_ids = {row.entry_id for row in rows if row.entry_id}
    editor = OwnershipEditor(entry_ids, actor=actor, is_vetted=True)
    planner = Planner(editor, types)
    earlier = change.rows.filter(entry__any=entry_ids).exclude(state__in=[RowState.UNCHECKED, RowState.LEFT])
    first_rows = {(row.entry_id, row.column.lower()): row for row in earlier.order_by("-id")}
    for row in rows:
        if row.entry_id is None:
            continue
        entry = editor.entries[row.entry_id]
        row.name, row.team_before = entry.unique_label, entry.team.name if entry.team else ""
        row.owners_before = entry.owners
        first = first_rows.setdefault((entry.pk, row.column.lower()), row)
        try:
            for part, said in row.wanted.get("place", {}).items():
                if said.lower() != getattr(entry, part).lower():
                    raise InvalidFields({part: f"{row.name} is not in {said[:200]}."})
            if first is not row:
                _refuse_if_they_differ(first, row)
            elif steps := planner.steps_for(row, entry):
                check_maintains(actor, entry)
                row.steps = steps
            row.state = RowState.READY if row.steps else RowState.UNCHANGED
        except PortalError as error:
            row.state, row.message = RowState.PROBLEM, _told(row, error)


def _refuse_if_they_differ(first: BulkRow, row: BulkRow) -> None:
    """Neither is applied, since nothing says which is meant."""
    if any(first.wanted.get(key) != row.wanted.get(key) for key in ("owner", "aspects", "keep_on_call")):
        cause = (
            "Row {} gives other values for " + row.name.replace("{", "{{").replace("}", "}}") + ". Keep one."
        )
        first.state, first.message = (
            RowState.PROBLEM,
            _told(first, InvalidFields({"table": cause.format(row.number)})),
        )
        first.save(update_fields=["state", "message"])
        raise InvalidFields({"table": cause.format(first.number)})


def _edit(change: BulkChange, rows: list[BulkRow], types: dict[str, AspectType], *, is_last: bool) -> None:
    is_undo = change.state == State.UNDOING
    of_aspects = [row for row in rows if not other_places.other_place_of(row)]
    editor = OwnershipEditor(
        (row.entry_id for row in of_aspects if row.entry_id),
        actor=change.actor,
        batch=change.batch,
        is_vetted=True,
        how="undo" if is_undo else _HOW[change.origin],
        drops_pagers=not is_undo and not any(_hands_over_a_person(row) for row in rows),
    )
    parents = {entry.inherited_from_id for entry in editor.entries.values()} - {None}
    families = {entry.family for entry in editor.entries.values()} - {None}
    # What follows these has another owner than in the preview, by this very change.
    shards = Entry.objects.filter(family__in=families).values_list("pk", flat=True)
    done = change.rows.filter(entry__any=[*parents, *shards], state=RowState.APPLIED)
    moved = {each for pair in done.values_list("entry", "entry__family") for each in pair if each}
    for row in of_aspects:
        with _noting_outcome(row, is_undo=is_undo):
            entry = editor.entries[row.entry_id or 0]
            _check_may_go_on(change, row, entry, moved)
            _edit_entry(row, entry, editor, types, is_undo=is_undo)
    if is_last:
        editor.save()
    else:
        editor.save_turn()
    for row in filter(other_places.other_place_of, rows):
        with _noting_outcome(row, is_undo=is_undo):
            other_places.change_place(row, is_undo=is_undo, actor=change.actor)


def _hands_over_a_person(row: BulkRow) -> bool:
    return bool(row.wanted.get("leaver", {}).get("address"))


@contextlib.contextmanager
def _noting_outcome(row: BulkRow, *, is_undo: bool) -> Iterator[None]:
    try:
        yield
        row.state = RowState.UNDONE if is_undo else RowState.APPLIED
    except PortalError as error:
        row.state = RowState.NOT_UNDONE if is_undo else RowState.SKIPPED
        row.message = f"Since then, {error.change}." if isinstance(error, ChangedMeanwhile) else str(error)


def _edit_entry(
    row: BulkRow, entry: Entry, editor: OwnershipEditor, types: dict[str, AspectType], *, is_undo: bool
) -> None:
    """Makes all of the row's edits, or none."""
    edits = []
    for step in row.steps:
        step = _where_it_is_now(step, entry, editor) if is_undo else step
        if step["type"] not in types:
            raise PortalError(f"The type {step['type']} no longer has that name.")
        aspect = editor.aspect(entry.pk, types[step["type"]], step["path"])
        changes, expected = (step["before"], step["after"]) if is_undo else (step["after"], step["before"])
        if not _hands_over_a_person(row):
            # Somebody may have given the team that now goes an on-call in the meantime.
            changes = editor.completed(entry.pk, aspect, changes, meant=changes)
        options: dict[str, Any] = {
            "expected": expected,
            "keeps_empty": is_undo and keeps_empty_after_undo(step, aspect.type),
        }
        if len(row.steps) > 1:
            editor.check(entry.pk, aspect, changes, **options)
        edits.append((aspect, changes, options))
    for aspect, changes, options in edits:
        editor.edit(entry.pk, aspect, changes, action="aspect.undone" if is_undo else "", **options)


def _where_it_is_now(step: Step, entry: Entry, editor: OwnershipEditor) -> Step:
    """An owner that was kept in the portal moves to Dataplex's type once there is one."""
    if step["type"] != str(PORTAL_TYPE):
        return step
    target = target_among(entry, editor.aspects[entry.pk], editor.rules)
    before, after = (
        {field.name: values[role] for role, field in target.mapped.items() if role in values}
        for values in (step["before"], step["after"])
    )
    return Step(type=target.aspect.type.key, path="", before=before, after=after, existed=step["existed"])
