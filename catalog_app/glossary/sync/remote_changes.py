"""Takes what Dataplex says into an editor. A field with an unsent edit keeps that edit."""

from collections.abc import Collection
from typing import Any

from catalog_app.glossary.editor import Editor
from catalog_app.glossary.sync import wire
from catalog_app.terms.models import Category, Node, Status, Term, Values
from portal.stale_guard import differences


class Taker:
    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        # By glossary, model and id.
        self._keys: dict[tuple[int, type[Node], str], int] = {}

    def know(self, node: Category | Term) -> None:
        self._keys[node.glossary_id, type(node), node.resource_id] = node.pk

    def take(self, node: Node, fields: Values, *, forced: Collection[str] = ()) -> None:
        """Takes only what has changed there, and the `forced` fields, so Markdown stays as typed."""
        is_new = node.remote is None
        unread = {name: value for name, value in fields.items() if name not in (node.remote or {})}
        news = unread | differences(node.remote or {}, fields)
        remote = (node.remote or {}) | fields
        news = news | {name: remote.get(name) for name in forced if name != wire.EXISTS}
        if not news and not forced and remote == node.remote:
            return
        changes: Values = {}
        for name in news.keys() - node.unsent.keys():
            try:
                changes[name] = self._shown(node, name, news[name])
            except LookupError:
                # It names something that has not been read yet, so it stays news for the next sync.
                remote[name] = (node.remote or {}).get(name)
        if (is_new or wire.EXISTS in forced) and wire.EXISTS not in node.unsent:
            changes["deleted"] = False
        self.editor.change(node, changes)
        node.remote = remote

    def take_absence(self, node: Node) -> None:
        self.editor.touch(node)
        node.remote = None
        if isinstance(node, Term):
            node.entry_read_at = node.entry_updated_at = None
        if not node.unsent and node.is_published:
            self.editor.delete(node)

    def _shown(self, node: Node, name: str, value: Any) -> Any:
        match name:
            case "category" | "replacement":
                return self._key(node, Category if name == "category" else Term, value) if value else None
            case "status":
                return value or Status.APPROVED.value
            case "overview":
                return wire.as_markdown(value or "")
            case "synonyms":
                return [
                    *(value or []),
                    *(each for each in self.editor.values(node)[name] if isinstance(each, int)),
                ]
        return value or ([] if name == "contacts" else "")

    def _key(self, node: Node, model: type[Node], resource_id: str) -> int:
        if known := self._keys.get((node.home.pk, model, resource_id)):
            return known
        named = node.home.inside(model).filter(resource_id=resource_id)
        return named.values_list("pk", flat=True)[0]
