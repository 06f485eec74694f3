"""Every change to a glossary. It is made in memory, checked, and saved with its history, index and outbox."""

import uuid
from collections import defaultdict
from typing import Any

from django.db.models import Model
from django.utils import timezone

from catalog_app.entries.models import Entry
from catalog_app.glossary import own_entries
from catalog_app.glossary.link_edits import LinkEdits
from catalog_app.glossary.sync import outbox
from catalog_app.glossary.validation import Change, problems_in
from catalog_app.glossary.workspace import RELATIONS, AnyNode, Workspace
from catalog_app.terms.models import Category, Glossary, Link, Node, Term, Values
from catalog_app.terms.text import folded_name, new_id, spelling_of
from portal.accounts.viewer import SYSTEM, Viewer
from portal.audit import log
from portal.audit.models import AuditRecord
from portal.db.locks import lock_catalog
from portal.db.rows import copy_rows, new_row, reserve_ids, update_rows
from portal.errors import InvalidFields
from portal.sources.models import Source
from portal.stale_guard import differences


class Editor(Workspace):
    """Works inside the caller's transaction."""

    def __init__(
        self, *, actor: Viewer = SYSTEM, batch: uuid.UUID | None = None, from_dataplex: bool = False
    ) -> None:
        """What comes from Dataplex is neither checked nor sent back."""
        super().__init__()
        lock_catalog()
        self.actor, self.batch, self._is_ours = actor, batch, not from_dataplex
        self._origin = "dataplex" if from_dataplex and actor is SYSTEM else "portal"
        self.links = LinkEdits(is_ours=self._is_ours)
        self._before: dict[Node, Values | None] = {}
        self._actions: dict[Node, tuple[str, dict[str, Any]]] = {}
        self._notes: list[AuditRecord] = []
        self._free_ids: dict[type[Model], list[int]] = defaultdict(list)
        self._taken_ids: dict[tuple[Any, ...], set[str]] = {}

    def add_glossary(self, source: Source, location: str, resource_id: str, name: str) -> Glossary:
        place = {"source_id": source.pk, "location": location}
        glossary = self._add(Glossary, name, resource_id, place)
        glossary.source = source
        return glossary

    def add_category(self, glossary: Glossary, name: str, resource_id: str = "") -> Category:
        siblings = self.categories_of(glossary)
        category = self._add(Category, name, resource_id, {"glossary_id": glossary.pk})
        category.glossary = self.own(glossary)
        siblings.append(category)
        return category

    def add_term(self, glossary: Glossary, name: str, resource_id: str = "", *, entry_id: int = 0) -> Term:
        """`entry_id` is that of an entry that a sync or an export has made for it."""
        term = self._add(Term, name, resource_id, {"glossary_id": glossary.pk}, entry_id)
        term.glossary = self.own(glossary)
        return term

    def _add(self, model: type[AnyNode], name: str, resource_id: str, place: Values, pk: int = 0) -> AnyNode:
        if (key := (model, *place.values())) not in self._taken_ids:
            siblings = model._default_manager.filter(**place)
            self._taken_ids[key] = set(siblings.values_list("resource_id", flat=True))
        resource_id = resource_id or new_id(name, model.noun, self._taken_ids[key])
        self._taken_ids[key].add(resource_id)
        node = new_row(model, name=name, resource_id=resource_id, **place)
        node.pk = pk or self._new_pk(Entry if model is Term else model)
        self._nodes[model][node.pk], self._before[node] = node, None
        return node

    def _new_pk(self, model: type[Model]) -> int:
        free = self._free_ids[model]
        if not free:
            free += reversed(reserve_ids(model, max(1, len(self._before) // 4)))
        return free.pop()

    def touch(self, node: Node) -> None:
        """It will be saved, though only what is known of its remote side may have changed."""
        if node not in self._before:
            self._before[node] = self.values(node)

    def change(self, node: Node, changes: Values, action: str = "", **context: Any) -> None:
        """`node` is the editor's own copy. `action` and `context` go into its history."""
        self.touch(node)
        if action:
            self._actions[node] = (action, context)
        for name, value in changes.items():
            if name == "deleted":
                node.deleted_at = (node.deleted_at or timezone.now()) if value else None
            elif name not in RELATIONS:
                setattr(node, node.attributes[name], value)
            elif isinstance(node, Term):
                self._set_relatives(node, name, value)

    def delete(self, node: Node, action: str = "") -> None:
        """Deletes the node. As in Dataplex, what lies in a category moves up one level."""
        self.change(node, {"deleted": True}, action)
        if isinstance(node, Category):
            inside = self.fetch(Term, node.terms.filter(deleted_at=None).values_list("pk", flat=True))
            for child in [*self.categories_of(node.glossary), *inside]:
                if getattr(child, "category_id", None) == node.pk and not child.deleted_at:
                    self.change(child, {"category": node.category_id})

    def _set_relatives(self, term: Term, name: str, items: list[str | int]) -> None:
        kind, wanted = RELATIONS[name], {item for item in items if isinstance(item, int)}
        if name == "synonyms":
            term.synonyms = [item for item in items if isinstance(item, str)]
        for other in wanted ^ self._relatives.get((kind, term.pk), set()):
            self.link(kind, term, other, "", Link.State.LINKED if other in wanted else Link.State.UNLINKED)

    def link(self, kind: str, term: Term, entry_id: int, column: str, state: str) -> None:
        if kind != Link.Kind.DEFINITION:
            for one, other in ((term.pk, entry_id), (entry_id, term.pk)):
                self.touch(self.get(Term, one))
                relatives = self._relatives[kind, one]
                (relatives.add if state == Link.State.LINKED else relatives.discard)(other)
        self.links.set(kind, term.pk, entry_id, column, state)

    def note(self, action: str, node: Node, **fields: Any) -> None:
        """Records an action that changes no value, so that the history shows it."""
        self._notes.append(self._record(action, node, **fields))

    def before(self, node: Node) -> Values | None:
        """Returns the node's values before this editor's changes, or None if it is new."""
        return self._before[node] if node in self._before else self.values(node)

    def changes(self) -> list[Change]:
        found = [
            Change(node, before, differences(before or {}, self.values(node)))
            for node, before in self._before.items()
        ]
        return [each for each in found if each.after or each.before is None]

    def save(self, *, checked: list[Change] | None = None) -> None:
        """Raises InvalidFields for the first node that has problems, unless the caller has `checked`."""
        changes = self.changes() if checked is None else checked
        if self._is_ours and checked is None:
            for node, problems in problems_in(self, changes).items():
                whose = f"{node.name}: " if node is not changes[0].node else ""
                raise InvalidFields({field: whose + cause for field, cause in problems.items()})
        records, now = [], timezone.now()
        for change in changes:
            change.node.version, change.node.updated_at = change.node.version + 1, now
            records.append(self._record_of(change))
        unsent = [change.node for change in changes if self._is_ours and outbox.mark_unsent(change)]
        terms = [change.node for change in changes if isinstance(change.node, Term)]
        for term in terms:
            term.folded_name = folded_name(term.name)
            names = [] if term.deleted_at else [term.name, *term.synonyms]
            term.spellings = sorted({spelling_of(name) for name in names} - {""})
        own_entries.save_entries(terms)
        self._save_nodes()
        records += self.links.save(self._record)
        copy_rows([*records, *self._notes])
        outbox.queue_nodes(unsent, self.actor)
        outbox.queue_links(self.links.unsent_ids(), self.actor)

    def _save_nodes(self) -> None:
        for model in (Glossary, Category, Term):
            nodes = {node: before for node, before in self._before.items() if isinstance(node, model)}
            stored = [node for node, before in nodes.items() if before is not None]
            update_rows(stored, [field.name for field in model._meta.concrete_fields])
            copy_rows(node for node, before in nodes.items() if before is None)

    def _record(self, action: str, subject: Model, **fields: Any) -> AuditRecord:
        return log.draft(
            action, subject, str(subject), self.actor, origin=self._origin, batch=self.batch, **fields
        )

    def _record_of(self, change: Change) -> AuditRecord:
        node, before, after = change
        if before is None:
            usual = "created"
        else:
            usual = ("deleted" if after["deleted"] else "returned") if "deleted" in after else "edited"
            before = {name: before[name] for name in after}
        action, context = self._actions.get(node, (usual, {}))
        return self._record(
            f"{node.noun}.{action}",
            node,
            before=before,
            after=after,
            context=context | {"version": node.version},
        )
