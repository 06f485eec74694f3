"""Creates or deletes one entry link. Two sides cannot disagree about a link, so there is no conflict."""

import hashlib

from catalog_app.glossary.editor import Editor
from catalog_app.glossary.link_edits import key_of
from catalog_app.glossary.sync import calls
from catalog_app.glossary.sync.outbox import LINK_KIND, queue_links
from catalog_app.glossary.sync.remote_links import ends_by_name
from catalog_app.glossary.workspace import Workspace
from catalog_app.mirror.dataplex import Json
from catalog_app.terms.models import Link, Term
from portal.accounts.viewer import Viewer, actor_from
from portal.errors import PassingError
from portal.google.errors import GoogleRefusal
from portal.outbox.kinds import Write
from portal.outbox.merge import EXISTS, Comparison
from portal.outbox.models import OutboxItem
from portal.work.leases import database_time

# A new term's entry comes a little after it, so for this many tries a 404 is no refusal.
_PATIENT_TRIES = 6


class LinkWrite(Write):
    kind = LINK_KIND
    is_slow = True

    def __init__(self, item: OutboxItem) -> None:
        super().__init__(item)
        self._link = Link.objects.select_related("entry", "term").get(pk=int(item.lane.partition(":")[2]))

    def subject(self) -> tuple[str, str]:
        link = self._link
        other = link.entry.display_name if link.entry.is_term else link.target
        return f"The link between {link.term.name} and {other}", link.term.get_absolute_url()

    def compare(self) -> Comparison:
        self._terms = Workspace().fetch(Term, [self._link.term_id, self._link.entry_id])
        # Without one of its terms it waits, unsent, for that term's return.
        can_go = self._link.is_unsent and all(term.remote is not None for term in self._terms)
        return Comparison({EXISTS: self._link.state == Link.State.LINKED} if can_go else {}, [])

    def send(self, changes: Json) -> None:
        self._names = _write(self._link, self._terms, is_patient=self.item.attempts < _PATIENT_TRIES)

    def store(self, changes: Json) -> None:
        if changes:
            row = Link.objects.filter(pk=self._link.pk)
            row.update(remote_names=self._names, written_at=database_time())
            row.filter(state=self._link.state).update(is_unsent=False)
        queue_links([self._link.pk], actor_from(self.item.author))

    def discard(self, actor: Viewer) -> bool:
        editor, link = Editor(actor=actor, from_dataplex=True), self._link
        state = Link.State.LINKED if link.remote_names else Link.State.UNLINKED
        editor.link(link.kind, editor.get(Term, link.term_id), link.entry_id, link.column, state)
        editor.links.touch(link.kind, link.term_id, link.entry_id, link.column).is_unsent = False
        editor.save()
        return False


def _write(link: Link, terms: list[Term], *, is_patient: bool) -> list[str]:
    references: list[Json] = [{"name": calls.entry_name_of(term)} for term in terms]
    if link.kind == Link.Kind.DEFINITION:
        asset = {
            "name": link.entry.name,
            "path": f"Schema.{link.column}" if link.column else "",
            "type_": "SOURCE",
        }
        references = [asset, references[0] | {"type_": "TARGET"}]
    # The same on every try, so one that arrived unanswered is found again.
    digest = hashlib.sha256(repr([link.kind, *map(_spelt, references)]).encode()).hexdigest()
    name = f"{references[0]['name'].partition('/entries/')[0]}/entryLinks/portal-{digest[:32]}"
    if link.state != Link.State.LINKED:
        for each in link.remote_names or [name]:
            calls.delete_link(each)
        return []
    try:
        calls.create_link(name, link.kind, references)
    except GoogleRefusal as refusal:
        if refusal.status == 409:
            return _names_now(link, references[0]["name"]) or [name]
        if refusal.status == 404 and is_patient:
            raise PassingError(
                "Dataplex does not show one of its ends yet.", detail=refusal.detail
            ) from refusal
        _add_remedy(refusal, *(each["name"].split("/") for each in references))
        raise
    return list(dict.fromkeys([*link.remote_names, name]))


def _add_remedy(refusal: GoogleRefusal, one: list[str], term: list[str]) -> None:
    """Google's refusal may not say that the cause lies with the term. Each name comes in its parts."""
    if refusal.status == 400 and term[3] not in ("global", one[3]):
        refusal.remedy = f"A term in {term[3]} can be linked only within {term[3]}. Use a global glossary."
    elif refusal.lacks_a_role and term[1] not in refusal.remedy:
        refusal.remedy += f" It also needs dataplex.glossaryTerms.use in the term's project, {term[1]}."


def _spelt(reference: Json) -> str:
    return f"{reference['name']}@{reference.get('path', '')}"


def _names_now(link: Link, entry_name: str) -> list[str]:
    """Somebody may have made the same link under another name."""
    found = ends_by_name(calls.links_of(entry_name, entry_name.split("/")[3], [link.kind]))
    ours = key_of(link.kind, link.term_id, link.entry_id, link.column)
    return [name for name, ends in found.items() if ends and key_of(*ends) == ours]
