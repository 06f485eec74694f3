"""A glossary's terms in the words that files hold."""

from collections import defaultdict

from catalog_app.entries.models import Entry
from catalog_app.glossary.presenters import Wording, Words
from catalog_app.glossary.targets import Target
from catalog_app.glossary.workspace import Workspace
from catalog_app.terms.models import IN_REVIEW, Glossary, Link, Proposal, Status, Term, Values
from portal.accounts.viewer import Viewer


class Contents:
    """A glossary's terms as they were when this was made.

    Their words also have `links`, and a status may be "in review".
    """

    def __init__(self, workspace: Workspace, glossary: Glossary, user: Viewer) -> None:
        self.wording, self.terms = Wording(workspace, glossary, user), workspace.terms_of(glossary)
        self._workspace = workspace
        self.open_proposals = defaultdict(list)
        for proposal in Proposal.objects.open().filter(term__glossary=glossary.pk):
            self.open_proposals[proposal.term_id].append(proposal)
        links = Link.objects.visible_to(user).definitions().filter(term__glossary=glossary.pk)
        ends = list(links.values_list("term", "entry", "column"))
        named = Entry.objects.only("name", "fqn", "fqn_key", "table_id", "kind", "project", "dataset")
        entries = {each.pk: each for each in named.filter(pk__any={pk for _, pk, _ in ends})}
        self.targets: dict[int, dict[str, Target]] = defaultdict(dict)
        for term_id, entry_id, column in ends:
            target = Target(entries[entry_id], column)
            self.targets[term_id][target.label] = target

    def words_of(self, term: Term, values: Values) -> Words:
        words = self.wording.describe(values)
        if term.status == Status.DRAFT and self.open_proposals.get(term.pk):
            words["status"] = IN_REVIEW
        return words | {"links": sorted(self.targets.get(term.pk, ()))}

    def in_reading_order(self) -> list[tuple[Term, Words]]:
        described = [
            (term, self.words_of(term, self._workspace.values(term)))
            for term in self.terms
            if not term.deleted_at
        ]
        return sorted(
            described, key=lambda each: (each[1]["category"].casefold(), each[0].folded_name, each[0].pk)
        )
