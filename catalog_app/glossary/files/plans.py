"""Brings a glossary in line with the terms of a file, in an editor. What a file leaves out stays as it is."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from catalog_app.glossary import proposals
from catalog_app.glossary.editor import Editor
from catalog_app.glossary.files.contents import Contents
from catalog_app.glossary.presenters import Words
from catalog_app.glossary.revisions import NO_WAY_BACK
from catalog_app.glossary.services import RESOURCE_ID
from catalog_app.glossary.targets import Target, targets_named
from catalog_app.glossary.validation import problems_if, problems_in
from catalog_app.glossary.workspace import RELATIONS
from catalog_app.terms.models import IN_REVIEW, Category, Glossary, Link, Node, Proposal, Status, Term, Values
from catalog_app.terms.text import PATH_SEPARATOR, folded_name, one_line, steps_in
from portal.errors import InvalidFields, PortalError
from portal.stale_guard import differences, same

STATUSES = (Status.DRAFT.value, IN_REVIEW, Status.APPROVED.value, Status.DEPRECATED.value)
_OTHER_STATUS_WORDS = {"proposed": IN_REVIEW, "under review": IN_REVIEW, "active": Status.APPROVED.value}


class Wanted(NamedTuple):
    """One term of a file."""

    place: int
    name: str
    resource_id: str
    # What the file says of it, given what the portal has.
    words_for: Callable[[Words], Words]
    reason: str = ""


class Mistake(NamedTuple):
    place: int
    field: str
    cause: str


@dataclass
class Planned:
    wanted: Wanted
    term: Term
    is_new: bool
    seen: Values = field(default_factory=dict)
    before: Words = field(default_factory=dict)
    after: Words = field(default_factory=dict)
    given: Words = field(default_factory=dict)
    changes: Values = field(default_factory=dict)
    proposal: Proposal | None = None

    @property
    def is_only_proposed(self) -> bool:
        return self.given.get("status") == IN_REVIEW and not self.is_new and self.term.is_published

    @property
    def change(self) -> str:
        if self.is_new:
            return "new"
        if self.proposal and self.is_only_proposed:
            return "proposed"
        return "changed" if differences(self.before, self.after) else "unchanged"


class Plan:
    def __init__(self, editor: Editor, glossary: Glossary, wanted: list[Wanted], unit: str) -> None:
        """`unit` is what the places count: row or line."""
        self._editor, self.glossary, self._unit = editor, editor.own(glossary), unit
        self._contents = Contents(editor, glossary, editor.actor)
        self.wording = self._contents.wording
        self.mistakes: list[Mistake] = []
        self.notes: list[str] = []
        self._paths = {id(each): self._path_in(each) for each in wanted}
        self.terms = self._matched(wanted)
        self._name_terms()
        for each in self.terms:
            self._resolve(each)
        self._agree_on_relatives()
        self._change_terms()
        self._change_links()
        self.changes = editor.changes()
        self._check()
        for each in self.terms:
            self._describe(each)
        self.mistakes.sort()

    def save(self) -> None:
        proposals.file(self._editor, [each.proposal for each in self.terms if each.proposal])
        self._editor.save(checked=self.changes)
        reviewed = [each.term.pk for each in self.terms if each.changes and not each.proposal]
        proposals.close_settled(reviewed, actor=self._editor.actor, batch=self._editor.batch)

    def _matched(self, wanted: list[Wanted]) -> list[Planned]:
        by_id = {term.resource_id: term for term in self._contents.terms}
        new_names = {each.resource_id: folded_name(each.name) for each in wanted if each.name}
        by_name = defaultdict(list)
        for term in (each for each in self._contents.terms if not each.deleted_at):
            by_name[new_names.get(term.resource_id, term.folded_name)].append(term)
        paths_by_name = defaultdict(set)
        for each in (each for each in wanted if self._paths[id(each)] is not None):
            paths_by_name[folded_name(each.name)].add(folded_name(self._paths[id(each)] or ""))
        planned: dict[int, Planned] = {}
        # Those with ids first, so that no new term takes one.
        for each in sorted(wanted, key=lambda each: not each.resource_id):
            found = (
                [by_id[each.resource_id]] if each.resource_id in by_id else by_name[folded_name(each.name)]
            )
            # A name that stands only once, here and in the glossary, may move to another category.
            has_namesake = len(found) > 1 or len(paths_by_name[folded_name(each.name)]) > 1
            if has_namesake and each.resource_id not in by_id and (path := self._paths[id(each)]) is not None:
                found = [
                    term for term in found if folded_name(self._path_of(term, planned)) == folded_name(path)
                ]
            if len(found) > 1 or not (found or each.name):
                cause = "Several terms have this name. Give its category." if found else "Give a name."
                self.mistakes.append(Mistake(each.place, "name", cause))
            elif not found:
                own_id = each.resource_id if RESOURCE_ID.fullmatch(each.resource_id) else ""
                term = self._editor.add_term(self.glossary, one_line(each.name), own_id)
                by_name[folded_name(each.name)].append(by_id.setdefault(own_id or term.resource_id, term))
                planned[term.pk] = Planned(each, term, is_new=True)
            elif first := planned.get(found[0].pk):
                self.mistakes.append(
                    Mistake(
                        each.place, "name", f"{found[0].name} is in {self._unit} {first.wanted.place} too."
                    )
                )
            else:
                planned[found[0].pk] = Planned(each, found[0], is_new=bool(found[0].deleted_at))
        return sorted(planned.values(), key=lambda each: each.wanted.place)

    def _path_in(self, wanted: Wanted) -> str | None:
        """Returns the whole path of the category that the file gives the term, if it gives one."""
        if (typed := wanted.words_for(defaultdict(list)).get("category")) is None:
            return None
        try:
            return self._editor.path(self.wording.category(typed))
        except PortalError:
            return PATH_SEPARATOR.join(steps_in(typed))

    def _path_of(self, term: Term, planned: dict[int, Planned]) -> str:
        """Returns the category that the term will have."""
        path = self._paths[id(planned[term.pk].wanted)] if term.pk in planned else None
        return self._editor.path(term.category_id) if path is None else path

    def _name_terms(self) -> None:
        names = {term.pk: term.name for term in self._contents.terms if not term.deleted_at}
        listed = {each.term.pk: each.wanted.name or each.term.name for each in self.terms}
        planned = {each.term.pk: each for each in self.terms}
        self.wording.know(
            self.glossary,
            (names | listed).items(),
            lambda pk: self._path_of(self._editor.get(Term, pk), planned),
            listed,
        )

    def _resolve(self, each: Planned) -> None:
        wanted, term = each.wanted, each.term
        each.seen = self._editor.values(term)
        each.before = self._contents.words_of(term, each.seen)
        each.given = wanted.words_for(each.before)
        # Only an id tells that another spelling is meant as a new name.
        if wanted.name and wanted.resource_id == term.resource_id:
            each.given["name"] = wanted.name
        problems = self._read_status(each)
        words = {
            name: value for name, value in each.given.items() if name != "links" and name not in problems
        }
        if words.get("status") == IN_REVIEW:
            words["status"] = term.status if each.is_only_proposed else Status.DRAFT.value
        if each.is_only_proposed and not same(
            each.given.pop("links", each.before["links"]), each.before["links"]
        ):
            problems["links"] = (
                "Links cannot be proposed. Leave them as they are while the term is in review."
            )
        if not each.is_new and term.status == Status.DRAFT and "status" not in each.given:
            self.notes.append(f"{term.name} stays a draft. The status approved would publish it.")
        try:
            each.changes = self.wording.resolve(words, each.seen, adds_categories=not each.is_only_proposed)
        except InvalidFields as error:
            problems |= error.problems
        self.mistakes += [Mistake(wanted.place, name, cause) for name, cause in problems.items()]

    def _read_status(self, each: Planned) -> dict[str, str]:
        if "status" not in each.given:
            return {}
        typed = each.given["status"]
        status = folded_name(typed.replace("_", " ").replace("-", " "))
        status = each.given["status"] = _OTHER_STATUS_WORDS.get(status, status)
        if status not in STATUSES:
            return {"status": f"“{typed[:80]}” is not a status. Allowed are {', '.join(STATUSES)}."}
        is_approved = not each.is_new and each.term.is_published
        return {"status": NO_WAY_BACK} if status == Status.DRAFT and is_approved else {}

    def _agree_on_relatives(self) -> None:
        """A link between two terms stands if either of them names the other."""
        direct = [each for each in self.terms if not each.is_only_proposed]
        for name in RELATIONS:
            lists = {
                each.term.pk: each.changes[name] if name in each.changes else each.seen[name]
                for each in direct
                if name in each.given
            }
            named_by = defaultdict(list)
            for pk, items in lists.items():
                for item in items:
                    named_by[item].append(pk)
            for each in (each for each in direct if each.term.pk in lists):
                if kept := [pk for pk in named_by.get(each.term.pk, []) if pk not in lists[each.term.pk]]:
                    each.changes[name] = lists[each.term.pk] + kept
                    self._note_kept(each, name, kept)

    def _note_kept(self, each: Planned, name: str, kept: list[int]) -> None:
        for pk in set(kept) & set(each.seen[name]):
            other = self._editor.get(Term, pk).name
            self.notes.append(f"{each.term.name} keeps its link to {other}, because {other} still names it.")

    def _change_terms(self) -> None:
        if any(each.changes.keys() & RELATIONS.keys() or "links" in each.given for each in self.terms):
            self._editor.links.read(each.term.pk for each in self.terms)
        for each in self.terms:
            term = each.term
            if not each.is_only_proposed and (each.changes or each.is_new):
                self._editor.change(term, each.changes | {"deleted": False})
        for each in (each for each in self.terms if each.given.get("status") == IN_REVIEW):
            waiting = [proposal.changes for proposal in self._contents.open_proposals.get(each.term.pk, [])]
            changes = each.changes if each.is_only_proposed else {}
            if (changes and changes not in waiting) or (each.term.status == Status.DRAFT and not waiting):
                reason = each.wanted.reason[: proposals.LONGEST_COMMENT]
                each.proposal = proposals.drafted(self._editor, each.term, changes, reason)

    def _change_links(self) -> None:
        listed = [each for each in self.terms if "links" in each.given]
        unknown = {
            text for each in listed for text in each.given["links"] if text not in each.before["links"]
        }
        found = targets_named(self._editor.actor, unknown)
        for each in listed:
            before, after = self._contents.targets[each.term.pk], dict[str, Target]()
            for text in each.given["links"]:
                if isinstance(target := before.get(text) or found[text], PortalError):
                    self.mistakes.append(Mistake(each.wanted.place, "links", str(target)))
                else:
                    after[target.label] = target
            for label in before.keys() ^ after.keys():
                entry, column = after.get(label) or before[label]
                state = Link.State.LINKED if label in after else Link.State.UNLINKED
                self._editor.link(Link.Kind.DEFINITION, each.term, entry.pk, column, state)
            self._contents.targets[each.term.pk] = after

    def _check(self) -> None:
        proposed = [(each.term, each.changes) for each in self.terms if each.change == "proposed"]
        places = {each.term.pk: each.wanted.place for each in self.terms}
        for problems in (
            problems_in(self._editor, self.changes),
            problems_if(self._editor, proposed),
        ):
            for node, causes in problems.items():
                for name, cause in causes.items():
                    if isinstance(node, Term) and node.pk in places:
                        self.mistakes.append(Mistake(places[node.pk], name, cause))
                    else:
                        self.mistakes.append(
                            Mistake(
                                self._first_in(node),
                                "category" if isinstance(node, Category) else "",
                                f"{node.name[:80]}: {cause}",
                            )
                        )

    def _first_in(self, node: Node) -> int:
        """Returns the place that brought a category about, or 0."""
        inside = (each for each in self.terms if node in self._editor.ancestry(each.changes.get("category")))
        return next((each.wanted.place for each in inside), 0)

    def _describe(self, each: Planned) -> None:
        if each.proposal:
            self._contents.open_proposals[each.term.pk].append(each.proposal)
        values = self._editor.values(each.term)
        each.after = self._contents.words_of(each.term, values)
        if each.change == "proposed":
            each.after |= self.wording.describe(each.changes)
        elif not each.is_new and each.seen == values:
            # Another term's new name is no change to this one.
            each.before = each.after | {name: each.before[name] for name in ("links", "status")}
