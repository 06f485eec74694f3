"""An entry's history in words."""

from catalog_app.aspects.events import Change, Event
from catalog_app.aspects.fields import as_text
from catalog_app.aspects.merge import same
from catalog_app.entries.hidden_names import with_replacement_hidden
from catalog_app.entries.models import Entry
from portal.accounts.models import User
from portal.audit.models import AuditRecord

_SENTENCES = {
    "aspect.attached": "{title} attached",
    "aspect.changed": "{title} changed",
    "aspect.edited": "{title} edited",
    "aspect.loss_dismissed": "Chose not to restore lost aspects",
    "aspect.removed": "{title} removed",
    "aspect.restored": "{title} restored",
    "aspect.undone": "{title} put back by an undo",
    "edit.discard": "An edit of {title} discarded",
    "edit.ours": "Conflict in {title} settled for the portal's value",
    "edit.retry": "An edit of {title} sent again",
    "edit.theirs": "Conflict in {title} settled for Dataplex's value",
    "entity.forgotten": "Forgotten, after it lost its files",
    "entity.joined": "Other tables joined to it",
    "entity.kept_joined": "Kept as one table",
    "entity.split": "Split into a table for each file name",
    "entity.managed": "Name or schema set",
    "entry.changed": "Details changed",
    "entry.created": "Created",
    "entry.deleted": "Deleted",
    "entry.recreated": "Dropped and created again",
    "entry.returned": "Came back after being deleted",
    "owner.confirmed": "Owner confirmed",
    "owner.suggested": "An owner suggested",
    "owner.suggestion_declined": "A suggested owner declined",
    "personal_data.dismissed": "Found to hold no personal data",
    "personal_data.reopened": "Reopened whether it holds personal data",
    "product.changed": "Its tables changed",
    "deprecation.announced": "Those who use it were told of its deprecation",
    "values.sampled": "A sample of its values looked through for personal data",
    "rule.previewed": "A quality rule tried on its rows",
    "rules.suggested": "Its rows read to suggest rules",
    "schema.changed": "Columns changed",
    "term.linked": "Linked to the term {title}",
    "term.unlinked": "Unlinked from the term {title}",
}


def event_for(record: AuditRecord, entry: Entry, user: User) -> Event:
    column = record.context.get("aspect", "").partition("@")[2].removeprefix("Schema.")
    title = record.context.get("title", "") + (f" on {column}" if column else "")
    before, after = record.before or {}, record.after or {}
    old, new = (with_replacement_hidden(each, entry) for each in (before, after))
    changes = [
        Change(name, as_text(old.get(name)), as_text(new.get(name)))
        for name in before | after
        if not same(before.get(name), after.get(name))
    ]
    if record.context.get("sensitive") and not user.can_see_sensitive:
        changes = []
    summary = _SENTENCES.get(record.action, record.action).format(title=title)
    return Event(record.at, record.action, summary, record.origin, record.actor_name, changes)
