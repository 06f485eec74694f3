"""What a search is about, once a question, SQL or an error message around a name has been taken off."""

import re
from dataclasses import dataclass, field

from catalog_app.entries.lookup import entries_named
from catalog_app.entries.models import Entry, EntryQuerySet
from catalog_app.entries.names import EntryName, TableName, read_pasted_name, shard_prefix
from catalog_app.search.syntax import KEYS, MOST_PARTS, OTHER_SPELLINGS, Node, Word, parse
from catalog_app.search.words import words_in
from portal.accounts.models import User

_QUESTION = re.compile(
    r"(?:who(?: owns|(?:['\u2019]s| is) (?:on.?call for|responsible for|the owner of)"
    r"| do i (?:page|ask) (?:for|about))|(?:the )?owner of):? (?:the |this |that )?(.+?) ?\?*",
    re.I,
)
_ASKS_FOR_MEANING = re.compile(
    r"what(?: is| are|['\u2019]s) (?:an? |the )?(.+?) ?\?*|what does (.+) mean\?*", re.I
)
_WITH_ITS_KIND = re.compile(r"(?:(?:table|dataset|view):? )?(.+?)(?: (?:table|dataset|view))?", re.I)
_NAMED_IN_TEXT = re.compile(r"\b(?:from|join|into|update|table|dataset|view):? \[?([\w`*$.:-]*[\w`*])", re.I)
_IS_SQL = re.compile(r"(select|with)\b.*\bfrom\b", re.I)
_LOOKS_QUALIFIED = re.compile(r"\S*[.:/`$*]\S*|`.+`;?")
_LINK_STARTS = ("https://", "http://", "//", "projects/", "bigquery:")
_MOST_NAMES_TRIED = 6


@dataclass
class Subject:
    text: str
    # What stood before and after it in a question.
    around: tuple[str, str] | None = None
    # The entries that it names outright.
    pasted: list[Entry] = field(default_factory=list)
    # A qualified name that the catalog does not have.
    missing: str = ""
    is_full_name: bool = False

    @property
    def names_shards(self) -> bool:
        """As hits_* does, and hits_20260301 does not."""
        return any(each.family and each.short_name.lower() not in self.text.lower() for each in self.pasted)

    def node(self) -> Node | None:
        """What to search for besides the pasted entries. Raises QueryError."""
        if self.pasted:
            name = self.pasted[0].short_name
            name = (self.names_shards and shard_prefix(name)) or name
            return Word(name) if 0 < len(words_in(name)) <= MOST_PARTS else None
        if self.missing and self.text.startswith(_LINK_STARTS):
            return Word(re.split(r"[./]", self.missing)[-1])
        return parse(self.text)


def subject_of(user: User, text: str) -> Subject:
    entries = Entry.objects.visible_to(user).live().only("short_name", "dataset", "family")
    subject = Subject(asked[1] or asked[2] if (asked := _ASKS_FOR_MEANING.fullmatch(text)) else text)
    if question := _QUESTION.fullmatch(text):
        start, end = question.span(1)
        bare = _WITH_ITS_KIND.fullmatch(text, start, end)
        # "page view" may be the table page_view.
        if bare and bare[1] != question[1] and not entries_named(entries, question[1].replace(" ", "_")):
            start, end = bare.span(1)
        subject = Subject(text[start:end], (text[:start], text[end:]))
    if " " in subject.text:
        _find_name_inside(subject, entries)
    if not subject.pasted and (_LOOKS_QUALIFIED.fullmatch(subject.text) or shard_prefix(subject.text)):
        _look_up(subject, entries)
    return subject


def _find_name_inside(subject: Subject, entries: EntryQuerySet) -> None:
    named = _NAMED_IN_TEXT.findall(subject.text)
    qualified = [name for name in named if "." in name]
    for name in (qualified + named * bool(_IS_SQL.match(subject.text)))[:_MOST_NAMES_TRIED]:
        if found := entries_named(entries, name):
            subject.text, subject.pasted = name, found
            return
    if qualified and _IS_SQL.match(subject.text):
        subject.text = qualified[-1]


def _look_up(subject: Subject, entries: EntryQuerySet) -> None:
    key, colon, rest = subject.text.partition(":")
    # team:billing is a predicate, though team.billing may be a table.
    if colon and key.lower() in (*KEYS, *OTHER_SPELLINGS):
        return
    subject.pasted, name = entries_named(entries, subject.text), read_pasted_name(subject.text)
    if subject.pasted or re.search(
        "[=<>]", subject.text if not subject.text.startswith(_LINK_STARTS) else ""
    ):
        return
    if isinstance(name, EntryName):
        subject.missing, subject.is_full_name = name.entry_id, True
    elif isinstance(name, TableName) and name.dataset and (not colon or "." in rest):
        subject.missing, subject.is_full_name = name.dotted, bool(name.project)
