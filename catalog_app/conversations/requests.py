"""Anybody may ask a question, propose a description or request access. Owners and stewards decide."""

import json
import shlex

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from catalog_app.aspects.contributed import ANSWERS
from catalog_app.conversations.models import Request
from catalog_app.descriptions.services import checked_description, describe, shown_description
from catalog_app.edits.contributions import Contributor
from catalog_app.entries.models import Entry
from catalog_app.ownership.permissions import acting_owner_ids, check_maintains
from portal.accounts.models import User
from portal.audit import log
from portal.db.locks import lock_catalog
from portal.errors import ChangedMeanwhile, InvalidFields, NotAllowed, StateConflict
from portal.inbox.models import Notice
from portal.inbox.sections import Item, Section

Kind, State = Request.Kind, Request.State
LONGEST_TEXT = 4000
NO_LONGER_OPEN = "This has been decided, or replaced by a newer request."
_MOST_OPEN, _MOST_SEARCHED = 200, 100
_READER = "roles/bigquery.dataViewer"
_ANSWERS = Contributor(ANSWERS, "Questions and answers")
_CALLED = {
    Kind.QUESTION: "question about",
    Kind.DESCRIPTION: "description of",
    Kind.ACCESS: "request for access to",
}


def _of_own_entries(user: User) -> Q:
    return (
        Q(pk__isnull=False) if user.is_steward else Q(entry__owner_ids__overlap=list(acting_owner_ids(user)))
    )


def visible_requests(user: User) -> QuerySet[Request]:
    """A request for access, and one that was declined, show only to its author and to those who decide."""
    is_public = ~Q(kind=Kind.ACCESS) & ~Q(state=State.DECLINED)
    requests = Request.objects.visible_to(user).filter(is_public | Q(author=user) | _of_own_entries(user))
    return requests.select_related("author", "entry")


def _waiting_for(user: User) -> QuerySet[Request]:
    requests = Request.objects.visible_to(user).open().filter(_of_own_entries(user), entry__deleted_at=None)
    return requests.exclude(author=user).select_related("author", "entry").order_by("id")


def _as_item(each: Request) -> Item:
    text = f"{each.author.username} has a {_CALLED[Kind(each.kind)]} {each.entry.label}: {each.text[:200]}"
    return Item(each.pk, text, each.get_absolute_url(), each.at)


SECTION = Section("requests", "Questions and requests", 32, _waiting_for, _as_item)


def _checked(text: str, field: str, *, needed: bool = True) -> str:
    if len(text := text.replace("\r\n", "\n").strip()) > LONGEST_TEXT or (needed and not text):
        raise InvalidFields({field: f"Write from 1 to {LONGEST_TEXT:,} characters."})
    return text


@transaction.atomic
def ask(entry: Entry, kind: str, text: str, column: str = "", *, actor: User) -> Request:
    """A proposal or a request for access replaces the person's earlier one, if that is still open."""
    lock_catalog()
    if kind not in Kind.values:
        raise InvalidFields({"kind": f"Give one of {', '.join(Kind.values)}."})
    if entry.deleted_at:
        raise StateConflict("This was deleted upstream.")
    if kind == Kind.ACCESS and not actor.address:
        raise StateConflict(
            "Your account has no email address to grant access to.", remedy="Ask an admin to add it."
        )
    column, replaces = column if kind == Kind.DESCRIPTION else "", ""
    if kind == Kind.DESCRIPTION:
        text, replaces = checked_description(text, column), shown_description(entry, column)
        if text in ("", replaces):
            raise InvalidFields({"text": "Propose a text that differs from the present one."})
    else:
        text = _checked(text, "text")
    own = Request.objects.open().filter(author=actor)
    earlier = own.filter(entry=entry, kind=kind, column__iexact=column)
    (earlier.filter(text=text) if kind == Kind.QUESTION else earlier).delete()
    if own.count() >= _MOST_OPEN:
        raise StateConflict(f"You have {_MOST_OPEN} requests open.", remedy="Wait for some to be decided.")
    request = Request.objects.create(
        entry=entry, author=actor, kind=kind, column=column, text=text, replaces=replaces
    )
    log.record(f"{kind}.requested", request, entry.label, actor, after={"text": text, "column": column})
    return request


def grant_command(entry: Entry, address: str) -> str:
    """Shards come and go, so access to them is granted on their dataset."""
    if not entry.is_in_bigquery:
        return ""
    if entry.is_table and not (entry.is_sharded or entry.family):
        table = f"{entry.project}:{entry.dataset}.{entry.short_name}"
        return shlex.join(
            ["bq", "add-iam-policy-binding", f"--member=user:{address}", f"--role={_READER}", table]
        )
    if not (entry.is_table or entry.kind == "dataset") or "`" in entry.project + entry.dataset:
        return ""
    sql = f"GRANT `{_READER}` ON SCHEMA `{entry.project}.{entry.dataset}` TO {json.dumps(f'user:{address}')}"
    return shlex.join(["bq", "query", "--nouse_legacy_sql", sql])


def decide(request: Request, *, accept: bool, answer: str = "", actor: User) -> Request:
    """Accepting a question answers it. Declining one, even after its answer, takes it off the page."""
    try:
        return _decide(request, accept, answer, actor)
    except ChangedMeanwhile:
        now = shown_description(Entry.objects.get(pk=request.entry_id), request.column)
        Request.objects.filter(pk=request.pk).update(replaces=now)
        raise StateConflict(
            f"Since this was proposed, the description has become “{now[:300]}”.",
            remedy="Approve again to replace that.",
        ) from None


@transaction.atomic
def _decide(request: Request, accept: bool, answer: str, actor: User) -> Request:
    lock_catalog()
    own = Request.objects.select_related("entry", "author").filter(pk=request.pk).first()
    if own is None or not (own.state == State.OPEN or (own.kind == Kind.QUESTION and not accept)):
        raise StateConflict(NO_LONGER_OPEN)
    check_maintains(actor, entry := own.entry)
    own.answer = _checked(answer, "answer", needed=accept and own.kind == Kind.QUESTION)
    if accept and own.kind == Kind.DESCRIPTION:
        describe(entry, own.column, own.text, actor=actor, seen=own.replaces)
    if accept and own.kind == Kind.ACCESS:
        if own.author == actor:
            raise NotAllowed("Nobody approves their own request for access.")
        own.command = grant_command(entry, own.author.address)
    own.state, own.decided_by, own.decided_at = (
        State.ACCEPTED if accept else State.DECLINED,
        actor.username,
        timezone.now(),
    )
    own.save()
    said = {"for": own.author.username, "text": own.text, "answer": own.answer, "command": own.command}
    log.record(f"{own.kind}.{own.state}", own, entry.label, actor, after=said)
    if own.kind == Kind.QUESTION:
        answered = Request.objects.filter(entry=entry, kind=Kind.QUESTION, state=State.ACCEPTED)[
            :_MOST_SEARCHED
        ]
        texts = [f"{each.text} {each.answer}" for each in answered]
        _ANSWERS.contribute({entry.pk: {ANSWERS: texts} if texts else {}})
    verb = "answered" if accept and own.kind == Kind.QUESTION else own.state
    text = f"{actor.username} {verb} your {_CALLED[Kind(own.kind)]} {entry.label}. {own.answer[:300]}".strip()
    Notice.objects.create(user=own.author, scope_id=entry.scope_id, text=text, url=own.get_absolute_url())
    return own
