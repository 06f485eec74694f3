"""Which of the portal's links Dataplex's entry links are."""

from collections.abc import Iterable

from catalog_app.entries.models import Entry
from catalog_app.entries.names import EntryName, key_of
from catalog_app.entries.project_numbers import project_ids
from catalog_app.glossary.sync.wire import last_part
from catalog_app.mirror.dataplex import Json
from catalog_app.terms.models import Link, Term

# Its kind, term, entry and column.
Ends = tuple[str, int, int, str]


def name_of(link: Json, ids: dict[str, str]) -> str:
    _, project, rest = link["name"].split("/", 2)
    return f"projects/{ids.get(project, project)}/{rest}"


def ends_by_name(links: Iterable[Json]) -> dict[str, Ends | None]:
    """Finds each link's ends. They are None if one is redacted or is not mirrored."""
    ids, links = project_ids(), list(links)
    texts = {each.get("name", "") for link in links for each in link.get("entryReferences", [])}
    names = {text: name.with_project_id(ids) for text in texts if (name := EntryName.parse(text))}
    terms, assets = _terms(names, ids), _assets(names)
    return {name_of(link, ids): _ends(link, terms, assets) for link in links}


def _ends(link: Json, terms: dict[str, int], assets: dict[str, int]) -> Ends | None:
    kind, references = last_part(link.get("entryLinkType", "")), link.get("entryReferences", [])
    if len(references) != 2 or kind not in Link.Kind.values:
        return None
    term, other = sorted(references, key=lambda each: each.get("name") not in terms)
    term_id = terms.get(term.get("name", ""))
    other_id = (assets if kind == Link.Kind.DEFINITION else terms).get(other.get("name", ""))
    if not term_id or not other_id or term_id == other_id:
        return None
    return kind, term_id, other_id, other.get("path", "").removeprefix("Schema.")


def _terms(names: dict[str, EntryName], ids: dict[str, str]) -> dict[str, int]:
    wanted = {text: term for text, name in names.items() if (term := name.in_glossary())}
    rows = Term.objects.filter(resource_id__in={term.term for term in wanted.values()}).values_list(
        "glossary__source__name", "glossary__location", "glossary__resource_id", "resource_id", "pk"
    )
    known = {row[:4]: row[4] for row in rows}
    spelt = {text: (ids.get(term.project, term.project), *term[1:]) for text, term in wanted.items()}
    return {text: known[name] for text, name in spelt.items() if name in known}


def _assets(names: dict[str, EntryName]) -> dict[str, int]:
    keys = {text: key_of(str(name)) for text, name in names.items()}
    known = dict(Entry.objects.assets().filter(name_key__any=keys.values()).values_list("name_key", "pk"))
    return {text: known[key] for text, key in keys.items() if key in known}
