"""Links between terms and assets. Stewards make any, and members those of their teams' entries."""

import uuid
from collections.abc import Iterable

from django.db import transaction
from django.db.models import QuerySet

from catalog_app.entries.models import Entry
from catalog_app.glossary.editor import Editor
from catalog_app.glossary.presenters import IN_OTHER_GLOSSARY, glossary_called, with_category
from catalog_app.glossary.targets import Target, columns_by_entry, target_in, targets_named
from catalog_app.ownership.permissions import check_maintains
from catalog_app.terms.models import Link, Status, Term
from catalog_app.terms.text import folded_name, spelling_of, steps_in
from portal.accounts.models import User
from portal.accounts.viewer import Viewer
from portal.errors import InvalidFields, PortalError, StateConflict

DEFINITION, State = Link.Kind.DEFINITION, Link.State
MOST_DECIDED_AT_ONCE = 1000


def links_of_term(term: Term, user: User) -> QuerySet[Link]:
    """Returns the term's links, those to the most used tables first."""
    links = Link.objects.visible_to(user).filter(
        term=term, kind=DEFINITION, state=State.LINKED, entry__deleted_at=None
    )
    return links.select_related("entry__team").order_by(
        "-entry__use_count", "entry__table_id", "entry", "column"
    )


def links_of_entry(entry: Entry, user: User) -> QuerySet[Link]:
    links = Link.objects.visible_to(user).filter(
        entry=entry, kind=DEFINITION, state=State.LINKED, term__deleted_at=None
    )
    related = links.exclude(term__status=Status.DRAFT).select_related("term__replacement")
    return related.defer("term__overview", "term__remote").order_by("column", "term__name")


def term_called(text: str, user: Viewer) -> Term:
    """Finds a term in any glossary, by its name or a synonym."""
    terms, name = Term.objects.visible_to(user).published().select_related("glossary__source"), text.strip()
    if (qualified := IN_OTHER_GLOSSARY.fullmatch(name)) and (glossary := glossary_called(qualified[2], user)):
        terms, name = terms.filter(glossary=glossary), qualified[1]
    found = list(
        terms.filter(folded_name=folded_name(name))[:5]
        or terms.filter(spellings__contains=[spelling_of(name)])[:5]
    )
    if not found and (steps := steps_in(name))[1:]:
        inside = terms.filter(folded_name=folded_name(steps[-1]), category__name__iexact=steps[-2])
        found = list(inside[:5])
    if len(found) == 1:
        return found[0]
    fitting = ", ".join(
        f"{with_category(each.category.name, each.name) if each.category else each.name} @{each.glossary.key}"
        for each in found
    )
    raise InvalidFields(
        {
            "term": f"{name} fits several terms: {fitting}."
            if found
            else f"There is no term called {name[:300]}."
        }
    )


def target_called(text: str, user: Viewer) -> Target:
    if not text.strip():
        raise InvalidFields({"target": "Name a table or a column."})
    [found] = targets_named(user, [text.strip()[:5000]]).values()
    if isinstance(found, PortalError):
        raise InvalidFields({"target": str(found)})
    return found


@transaction.atomic
def link_term(term: Term, target: Target, *, actor: Viewer) -> Link:
    [link] = decide_links([(term.pk, target.entry.pk, target.column)], accept=True, actor=actor)
    return link


@transaction.atomic
def unlink(link: Link, *, actor: Viewer) -> None:
    editor = Editor(actor=actor)
    check_maintains(actor, link.entry)
    editor.link(DEFINITION, editor.get(Term, link.term_id), link.entry_id, link.column, State.UNLINKED)
    editor.save()


@transaction.atomic
def decide_links(wanted: Iterable[tuple[int, int, str]], *, accept: bool, actor: Viewer) -> list[Link]:
    """Links or dismisses all of these terms, entries and columns, or none."""
    editor, wanted = Editor(actor=actor, batch=uuid.uuid4()), list(dict.fromkeys(wanted))
    if len(wanted) > MOST_DECIDED_AT_ONCE:
        raise PortalError(f"Decide about at most {MOST_DECIDED_AT_ONCE:,} links at once.")
    visible = Term.objects.visible_to(actor).live().filter(pk__any={pk for pk, _, _ in wanted})
    terms = {term.pk: term for term in editor.fetch(Term, visible.values_list("pk", flat=True))}
    entries = Entry.objects.visible_to(actor).assets().live().in_bulk({pk for _, pk, _ in wanted})
    columns, links = columns_by_entry(entries), []
    editor.links.read(entries)
    for term_id, entry_id, column in wanted:
        if term_id not in terms or entry_id not in entries:
            raise StateConflict("A term or an entry is not there, or has been deleted. Nothing was changed.")
        check_maintains(actor, entries[entry_id])
        column = target_in(entries[entry_id], column, columns[entry_id]).column
        link = editor.links.touch(DEFINITION, term_id, entry_id, column)
        # Dismissing a suggestion never removes a link that somebody has made since.
        if accept or link.state != State.LINKED:
            editor.link(
                DEFINITION, terms[term_id], entry_id, column, State.LINKED if accept else State.DISMISSED
            )
        links.append(link)
    editor.save()
    return links
