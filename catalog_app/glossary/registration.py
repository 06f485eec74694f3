"""The glossary's part in syncs, the outbox, the inbox and metadata as code."""

from collections.abc import Sequence

from django.db.models import QuerySet

from catalog_app.glossary.files import as_code
from catalog_app.glossary.sync import (
    entry_mirror,
    link_mirror,
    link_writeback,
    node_mirror,
    node_writeback,
)
from catalog_app.glossary.sync.outbox import LINK_KIND, NODE_KIND
from catalog_app.terms.models import Proposal
from portal.accounts.models import User
from portal.as_code.kinds import register_kind
from portal.inbox.sections import Item, Section, register_section
from portal.outbox.inbox import section_for
from portal.outbox.kinds import register_writes
from portal.sources.models import Source
from portal.sources.runs import Stage, register_stage
from portal.work import jobs


def _open_proposals(user: User) -> QuerySet[Proposal] | Sequence[Proposal]:
    return (
        Proposal.objects.visible_to(user).open().select_related("term").order_by("id")
        if user.is_steward
        else []
    )


def _proposal(each: Proposal) -> Item:
    what = "the new term" if each.is_of_new_term else "a change to"
    return Item(
        each.pk,
        f"{each.proposer} proposes {what} {each.term.name}.",
        each.get_absolute_url(),
        each.created_at,
    )


def register_glossary() -> None:
    jobs.handlers.update(
        {
            node_mirror.LIST_JOB: node_mirror.list_glossaries,
            node_mirror.READ_JOB: node_mirror.read_glossary,
            node_mirror.CONFIRM_JOB: node_mirror.confirm_gone,
            entry_mirror.PLAN_JOB: entry_mirror.find_changed_entries,
            entry_mirror.READ_JOB: entry_mirror.read_entries,
            link_mirror.PLAN_JOB: link_mirror.plan_link_checks,
            link_mirror.READ_JOB: link_mirror.check_links,
        }
    )
    register_stage(Stage(Source.Kind.GOOGLE, 30, "overviews of terms", entry_mirror.PLAN_JOB))
    register_stage(Stage(Source.Kind.GOOGLE, 40, "links of terms", link_mirror.PLAN_JOB))
    register_writes(node_writeback.NodeWrite, link_writeback.LinkWrite)
    register_kind(as_code.KIND)
    title = "Glossary changes that Dataplex did not take"
    register_section(section_for("glossary-writes", title, 22, [NODE_KIND, LINK_KIND]))
    register_section(Section("proposals", "Glossary proposals", 28, _open_proposals, _proposal))
