"""A glossary as a YAML document, for `export` and `apply`."""

import functools
from collections.abc import Collection, Iterator

from catalog_app.glossary.editor import Editor
from catalog_app.glossary.files.contents import Contents
from catalog_app.glossary.files.plans import Plan, Wanted
from catalog_app.glossary.presenters import IN_OTHER_GLOSSARY, Wording, Words
from catalog_app.glossary.services import new_glossary
from catalog_app.glossary.workspace import RELATIONS, Workspace
from catalog_app.terms.models import Category, Glossary, Status
from catalog_app.terms.text import contact_text, contacts_in
from portal.accounts.viewer import SYSTEM
from portal.as_code.kinds import Document, Kind, Outcome, check_keys
from portal.as_code.values import located, mapping_at, text_at, texts_at, without_blanks
from portal.files.yaml_files import Located
from portal.sources.services import PORTAL_SOURCE

_TEXTS = ("definition", "category", "status", "replacement", "overview")
_LISTS = ("synonyms", "related", "contacts", "links")
_TERM_KEYS = ("name", "id", *_TEXTS[:-1], *_LISTS, "overview")


def _term(words: Words, resource_id: str = "") -> Document:
    written = words | {"id": resource_id, "contacts": list(map(contact_text, words["contacts"]))}
    written["status"] = str(words["status"])
    return without_blanks({key: written[key] for key in _TERM_KEYS})


def _outline(workspace: Workspace, glossary: Glossary) -> Document:
    live = (each for each in workspace.categories_of(glossary) if not each.deleted_at)
    categories = dict(sorted((workspace.path(each.pk), each.definition) for each in live))
    return without_blanks(
        {"name": glossary.name, "description": glossary.definition, "categories": categories}
    )


def export_glossaries() -> Iterator[tuple[list[str], Document]]:
    workspace = Workspace()
    for glossary in workspace.fetch(Glossary, Glossary.objects.live().values_list("pk", flat=True)):
        place = (
            {"project": glossary.source.name, "location": glossary.location} if glossary.in_dataplex else {}
        )
        terms = [
            _term(words, term.resource_id)
            for term, words in Contents(workspace, glossary, SYSTEM).in_reading_order()
        ]
        name = glossary.resource_id + (f"-in-{glossary.location}" if glossary.location != "global" else "")
        yield (
            [glossary.source.name, name],
            {"id": glossary.resource_id} | place | _outline(workspace, glossary) | {"terms": terms},
        )


def apply_glossary(document: Located, outcome: Outcome) -> None:
    check_keys(
        document,
        document,
        "glossary",
        ["kind", "id", "project", "location", "name", "description", "categories", "terms"],
    )
    listed = document.get("terms") or []
    if not isinstance(listed, list):
        raise document.error("terms must be a list, in which each has a name.", "terms")
    for each in listed:
        check_keys(each, document, "terms", [*_TERM_KEYS, "reason"])
    names_others = any(
        IN_OTHER_GLOSSARY.fullmatch(name)
        for each in listed
        for key in RELATIONS
        for name in texts_at(each, key)
    )
    _apply(document, outcome, left_out=RELATIONS if names_others else ())
    if names_others:
        outcome.later.append((document, _apply))


def _apply(document: Located, outcome: Outcome, left_out: Collection[str] = ()) -> None:
    editor = Editor(batch=outcome.batch)
    glossary = _glossary_of(editor, document)
    before = _outline(editor, glossary) if editor.before(glossary) else None
    wording = Wording(editor, glossary, SYSTEM)
    given = {
        field: text_at(document, key)
        for key, field in (("name", "name"), ("description", "definition"))
        if key in document
    }
    editor.change(glossary, wording.resolve(given, editor.values(glossary)))
    for path in (categories := mapping_at(document, "categories")):
        with located(categories, path):
            for category in editor.fetch(
                Category, filter(None, [wording.category(path, adds=True, by_name=False)])
            ):
                editor.change(
                    category,
                    wording.resolve({"definition": text_at(categories, path)}, editor.values(category)),
                )
    terms: list[Located] = document.get("terms") or []
    wanted = [
        Wanted(
            each.line,
            text_at(each, "name"),
            text_at(each, "id"),
            functools.partial(_words_in, each, left_out),
            text_at(each, "reason"),
        )
        for each in terms
    ]
    plan, by_line = Plan(editor, glossary, wanted, "line"), {each.line: each for each in terms}
    outcome.problems += [
        str(
            by_line.get(each.place, document).error(
                f"{each.field}: {each.cause}".removeprefix(": "), each.field
            )
        )
        for each in plan.mistakes
    ]
    if not plan.mistakes:
        plan.save()
    outcome.compare(f"glossary {glossary.key}", before, _outline(editor, glossary))
    for each in (each for each in plan.terms if each.change != "unchanged"):
        subject = f"{'proposal for ' * (each.change == 'proposed')}term {each.term.name}"
        outcome.compare(subject, None if each.is_new else _term(each.before), _term(each.after))


def _glossary_of(editor: Editor, document: Located) -> Glossary:
    resource_id, project, location = (text_at(document, key) for key in ("id", "project", "location"))
    if not resource_id:
        raise document.error("A glossary needs an id, such as business-terms.", "id")
    known = Glossary.objects.live().filter(
        source__name=project or PORTAL_SOURCE,
        location=(project and location.lower()) or "global",
        resource_id=resource_id,
    )
    with located(document):
        name = text_at(document, "name") or resource_id
        found = editor.fetch(Glossary, known.values_list("pk", flat=True))
        return (
            found[0]
            if found
            else new_glossary(editor, name, project=project, location=location, resource_id=resource_id)
        )


def _words_in(term: Located, left_out: Collection[str], current: Words) -> Words:
    words: Words = {key: text_at(term, key) for key in _TEXTS if key in term}
    words |= {key: texts_at(term, key) for key in _LISTS if key in term and key not in left_out}
    if "contacts" in words:
        is_same = words["contacts"] == list(map(contact_text, current["contacts"]))
        words["contacts"] = (
            current["contacts"] if is_same else contacts_in(";".join([*words["contacts"], ""]), "")
        )
    return words | ({"status": Status.APPROVED.value} if words.get("status") == "" else {})


KIND = Kind("glossary", 60, "glossaries", export_glossaries, apply_glossary)
