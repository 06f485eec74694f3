"""Mirrors glossaries, categories and terms. A deletion needs a listing that finished, and then a 404."""

from collections.abc import Callable, Iterator, Sequence

from catalog_app.entries.names import TermName
from catalog_app.glossary.editor import Editor
from catalog_app.glossary.own_entries import entries_made_for
from catalog_app.glossary.proposals import close_settled
from catalog_app.glossary.sync import calls, wire
from catalog_app.glossary.sync.remote_changes import Taker
from catalog_app.glossary.workspace import MODELS, AnyNode, Workspace
from catalog_app.mirror.dataplex import Json
from catalog_app.mirror.deletions import holds_deletions
from catalog_app.mirror.snapshots import read_time
from catalog_app.terms.models import Category, Glossary, Node, Term
from portal.accounts.viewer import SYSTEM
from portal.db.rows import in_batches
from portal.errors import PortalError
from portal.google.errors import GoogleRefusal
from portal.work.jobs import JobContext

LIST_JOB, READ_JOB, CONFIRM_JOB = (
    "glossary.list_glossaries",
    "glossary.read_glossary",
    "glossary.confirm_gone",
)
_CONFIRMED_AT_ONCE = 25


def list_glossaries(context: JobContext) -> Iterator[None]:
    source, location = context.run.source, context.payload["location"]
    here = Glossary.objects.filter(source=source, location=location)
    try:
        replies = calls.list_nodes(Glossary, f"projects/{source.name}/locations/{location}")
    except GoogleRefusal as refusal:
        if here.filter(remote__isnull=False).exists():
            raise
        if not refusal.is_unserved_location:
            warning = PortalError(
                "Glossaries could not be listed.", detail=refusal.detail, remedy=refusal.remedy
            )
            context.report(warning, warning=True)
        return
    if not replies and not here.exists():
        return
    with context.commit(last=True):
        editor = Editor(from_dataplex=True)
        known = editor.fetch(Glossary, here.values_list("pk", flat=True))
        listed = _matched(
            editor, known, replies, lambda each: editor.add_glossary(source, location, each, each)
        )
        _take(Taker(editor), listed)
        editor.save()
        for glossary in [*listed, *_unlisted(known, listed)]:
            context.spawn(READ_JOB, glossary=glossary.pk, is_listed=glossary in listed)
    yield


def read_glossary(context: JobContext) -> Iterator[None]:
    glossary = Workspace().get(Glossary, context.payload["glossary"])
    category_replies, term_replies = [], []
    if is_listed := context.payload["is_listed"]:
        with calls.unless(404):
            category_replies = calls.list_nodes(Category, glossary.resource)
            term_replies = calls.list_nodes(Term, glossary.resource)
    if term_replies:
        calls.project_number(glossary)
    with context.commit(last=True):
        editor = Editor(from_dataplex=True)
        categories, terms = list(editor.categories_of(glossary)), editor.terms_of(glossary)
        listed: dict[Node, Json] = {
            **_matched(
                editor, categories, category_replies, lambda each: editor.add_category(glossary, each, each)
            ),
            **_matched(editor, terms, term_replies, _term_adder(editor, glossary, terms, term_replies)),
        }
        _take(Taker(editor), listed)
        changed = [each for each in editor.changes() if isinstance(each.node, Term)]
        created = sum(each.before is None for each in changed)
        context.counts.update(created=created, updated=len(changed) - created)
        context.counts.update(unchanged=len(term_replies) - len(changed))
        editor.save()
        gone = _unlisted([*terms, *categories, *([] if is_listed else [editor.own(glossary)])], listed)
        mirrored = sum(each.remote is not None for each in [*terms, *categories, glossary])
        if not holds_deletions(context, len(gone), mirrored, f"terms and categories of {glossary.key}"):
            for batch in in_batches(gone, _CONFIRMED_AT_ONCE):
                context.spawn(CONFIRM_JOB, nodes=[node.lane for node in batch])
    yield


def _term_adder(
    editor: Editor, glossary: Glossary, known: list[Term], replies: list[Json]
) -> Callable[[str], Term]:
    new_ids = {wire.last_part(reply["name"]) for reply in replies} - {term.resource_id for term in known}
    place = (glossary.source.name, glossary.location, glossary.resource_id)
    made = entries_made_for(TermName(*place, each) for each in new_ids)
    return lambda each: editor.add_term(glossary, each, each, entry_id=made.get(TermName(*place, each), 0))


def _matched(
    editor: Editor, known: Sequence[AnyNode], replies: list[Json], add: Callable[[str], AnyNode]
) -> dict[AnyNode, Json]:
    by_id = {node.resource_id: node for node in known}
    matched = {}
    for resource_id, reply in {wire.last_part(reply["name"]): reply for reply in replies}.items():
        node = by_id.get(resource_id)
        if isinstance(node, Term) and not (node.remote_updated_at or node.unsent or node.remote):
            # A draft that only happens to have this id.
            editor.touch(node)
            node.resource_id, node = f"{resource_id[:40]}-{node.pk}", None
        matched[node or add(resource_id)] = reply
    return matched


def _take(taker: Taker, listed: dict[AnyNode, Json]) -> None:
    for each in listed:
        if isinstance(each, Category | Term):
            taker.know(each)
    for node, reply in listed.items():
        stored, read = node.remote_updated_at, read_time(reply, "updateTime")
        # The listing may have begun before the portal wrote or deleted it.
        if stored and read and (read < stored or (read == stored and node.remote is None)):
            continue
        if read != stored:
            taker.editor.touch(node)
            node.remote_updated_at = read
        taker.take(node, wire.read_resource(type(node), reply))


def _unlisted(known: Sequence[AnyNode], listed: dict[AnyNode, Json]) -> list[AnyNode]:
    return [node for node in known if node.remote is not None and node not in listed]


def node_in(workspace: Workspace, lane: str) -> Node:
    noun, _, pk = lane.partition(":")
    return workspace.get(MODELS[noun], int(pk))


def confirm_gone(context: JobContext) -> Iterator[None]:
    workspace = Workspace()
    nodes = [node_in(workspace, lane) for lane in context.payload["nodes"]]
    gone = [node for node in nodes if calls.read_node(node) is None]
    with context.commit(last=True):
        taker = Taker(Editor(from_dataplex=True))
        for node in gone:
            # Unless the portal has created it again in the meantime.
            if taker.editor.own(node).remote_updated_at == node.remote_updated_at:
                taker.take_absence(taker.editor.own(node))
                context.counts["deleted"] += isinstance(node, Term)
        taker.editor.save()
        close_settled([node.pk for node in gone if isinstance(node, Term)], actor=SYSTEM)
    yield
