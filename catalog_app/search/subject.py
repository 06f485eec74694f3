"""What a search is about, once a question, SQL or an error message around a name has been taken off."""

import re
from dataclasses import dataclass, field

from catalog_app.entries.lookup import entries_named
from catalog_app.entries.models import Entry, EntryQuerySet
from catalog_app.entries.names import EntryName, TableName, read_pasted_name, shard_prefix
from catalog_app.search.pasted_sql import LONGEST_SQL, is_sql, tables_in
from catalog_app.search.questions import ASKS_FOR_OWNER, COLUMN, MEANING, OWNER, question_in
from catalog_app.search.sentences import Sentence, is_plain_text, is_sentence, sentence_in
from catalog_app.search.syntax import (
    KEYS,
    LONGEST_QUERY,
    MOST_PARTS,
    OTHER_SPELLINGS,
    Node,
    QueryError,
    Word,
    parse,
)
from catalog_app.words import without_layer, words_in
from portal.accounts.models import User

_WITH_ITS_KIND = re.compile(r"(?:(?:table|dataset|view):? )?(.+?)(?: (?:table|dataset|view))?", re.I)
_NAMED_IN_TEXT = re.compile(r"\b(?:from|join|into|update|table|dataset|view):? \[?([\w`*$.:-]*[\w`*])", re.I)
_ONE_NAME = re.compile(r"[\w`*$.:-]+")
_ONLY_WORDS = re.compile(r"(?:[^\W_]|[ ?'])+")
_STARTS_AS_PROSE = re.compile(
    r"(select|create|update|delete|export) (the|a|an|all|me)\b|(from|with) (the|an?|which|all|our)\b", re.I
)
_NO_TABLE_IN_SQL = (
    "This SQL names no table. External queries, INFORMATION_SCHEMA and templates are not followed."
)
_UNDERSCORED = re.compile(r"[^\W_]+_\w*")
_LOOKS_QUALIFIED = re.compile(r"\S*[.:/`$*]\S*|`.+`;?")
_LINK_STARTS = ("https://", "http://", "//", "projects/", "bigquery:")
_MOST_NAMES_TRIED = 6
MOST_TABLES = 200


@dataclass
class Subject:
    text: str
    # What stood before and after it in a question.
    around: tuple[str, str] | None = None
    # The entries that it names outright.
    pasted: list[Entry] = field(default_factory=list)
    # The tables that it names and the catalog does not have.
    missing: list[str] = field(default_factory=list)
    # Whether what is missing is surely a table. Two parts may as well be a nested column.
    is_surely_a_table: bool = False
    # The tables that pasted SQL uses, or that a question lists.
    names: list[str] = field(default_factory=list)
    # What a question asks about it, and the column if it asks for one.
    topic: str = OWNER
    column: str = ""
    sentence: Sentence | None = None

    @property
    def wants_answer(self) -> bool:
        return self.around is not None or bool(self.names)

    @property
    def is_a_miss(self) -> bool:
        """It names only tables that are not there, so any results are other tables."""
        return self.is_surely_a_table and not self.pasted

    @property
    def names_shards(self) -> bool:
        """Says whether the search names a family of shards, as hits_* does and hits_20260301 does not."""
        return any(each.family and not each.answers_to(self.text) for each in self.pasted)

    def node(self) -> Node | None:
        """Returns what to search for besides the pasted entries. Raises QueryError."""
        if self.is_a_miss:
            table = re.split(r"[./]", self.missing[0])[-1]
            name = "_".join(without_layer(words_in(shard_prefix(table) or table)))
        elif self.pasted and len(self.names) < 2:
            name = self.pasted[0].short_name
            name = (self.names_shards and shard_prefix(name)) or name
        elif self.sentence:
            return self.sentence.node()
        else:
            return None if self.pasted else parse(self.text)
        return Word(name) if 0 < len(words_in(name)) <= MOST_PARTS else None


def subject_of(user: User, typed: str, *, reads_questions: bool = True) -> Subject:
    """Raises QueryError if the text is too long."""
    if len(typed) > LONGEST_SQL:
        raise QueryError(f"A search has at most {LONGEST_QUERY:,} characters, and SQL {LONGEST_SQL:,}.")
    text = " ".join(typed.split())
    if (names := _names_listed_in(typed)) is not None:
        listed = _subject_naming(names, _entries_for(user))
        # "Select orders from last week" is a sentence.
        is_prose = _ONLY_WORDS.fullmatch(text) or (_STARTS_AS_PROSE.match(text) and is_sentence(text))
        if listed.pasted or (names and not is_prose):
            return listed
        if not is_prose:
            raise QueryError(_NO_TABLE_IN_SQL)
    if len(text) > LONGEST_QUERY:
        if not is_sentence(text[:LONGEST_QUERY]):
            raise QueryError(
                f"A search has at most {LONGEST_QUERY:,} characters, unless it is SQL or a sentence."
            )
        return Subject(text, sentence=sentence_in(text[: 5 * LONGEST_QUERY]))
    subject, (topic, start, end) = Subject(text), question_in(text) if reads_questions else ("", 0, 0)
    if topic == MEANING:
        subject = Subject(text[start:end], topic=topic)
    elif topic == COLUMN:
        column = text[start:end].strip("`'\"")
        return Subject(f'column="{"_".join(column.split())}"', topic=topic, column=column)
    elif topic:
        asked = text[start:end]
        bare = _WITH_ITS_KIND.fullmatch(text, start, end)
        # "page view" may be the table page_view.
        if bare and bare[1] != asked and not entries_named(_entries_for(user), asked.replace(" ", "_")):
            start, end = bare.span(1)
        subject = Subject(text[start:end], (text[:start], text[end:]), topic=topic)
    if " " in subject.text:
        _find_name_inside(subject, user)
    # In a question, daily_revenue can only be a table's name.
    is_asked_name = subject.wants_answer and _UNDERSCORED.fullmatch(subject.text)
    if not subject.pasted and (
        is_asked_name or _LOOKS_QUALIFIED.fullmatch(subject.text) or shard_prefix(subject.text)
    ):
        _look_up(subject, _entries_for(user))
    may_be_prose = bool(topic or (not reads_questions and question_in(text)[0])) or is_plain_text(text)
    if not subject.pasted and (is_sentence(subject.text) or (may_be_prose and not _is_valid(subject.text))):
        subject.sentence = sentence_in(subject.text)
    return subject


def _entries_for(user: User) -> EntryQuerySet:
    return Entry.objects.visible_to(user).live().only("short_name", "dataset", "family")


def _is_valid(text: str) -> bool:
    try:
        parse(text)
    except QueryError:
        return False
    return True


def _names_listed_in(typed: str) -> list[str] | None:
    """Returns the tables of pasted SQL, or of a question about several, such as `who owns a.b, c.d`."""
    question = ASKS_FOR_OWNER.match(typed := typed.strip())
    said = typed[question.end() :] if question else typed
    if is_sql(said):
        return tables_in(said)
    names = [name.strip() for name in said.rstrip("?").split(",")] if question else []
    return names if len(names) > 1 and all(map(_ONE_NAME.fullmatch, names)) else None


def _subject_naming(names: list[str], entries: EntryQuerySet) -> Subject:
    if len(names) > MOST_TABLES:
        raise QueryError(f"A search can ask about at most {MOST_TABLES} tables, and this has {len(names):,}.")
    found = {name: entries_named(entries.tables(), name) or entries_named(entries, name) for name in names}
    pasted = list({entry.pk: entry for each in found.values() for entry in each}.values())
    missing = [name for name in names if not found[name]]
    return Subject(", ".join(names), pasted=pasted, missing=missing, is_surely_a_table=True, names=names)


def _find_name_inside(subject: Subject, user: User) -> None:
    """Finds the table that an error message names."""
    for name in [name for name in _NAMED_IN_TEXT.findall(subject.text) if "." in name][:_MOST_NAMES_TRIED]:
        if found := entries_named(_entries_for(user), name):
            subject.text, subject.pasted = name, found
            return


def _look_up(subject: Subject, entries: EntryQuerySet) -> None:
    key, colon, rest = subject.text.partition(":")
    # team:billing is a predicate, though team.billing may be a table.
    if colon and key.lower() in (*KEYS, *OTHER_SPELLINGS):
        return
    subject.pasted, name = entries_named(entries, subject.text), read_pasted_name(subject.text)
    is_link = subject.text.startswith(_LINK_STARTS)
    if subject.pasted or (not is_link and re.search("[=<>]", subject.text)):
        return
    if isinstance(name, EntryName):
        subject.missing, subject.is_surely_a_table = [name.entry_id], True
    elif (
        isinstance(name, TableName) and (name.dataset or subject.wants_answer) and (not colon or "." in rest)
    ):
        subject.missing = [name.dotted]
        subject.is_surely_a_table = bool(name.project) or is_link or subject.wants_answer
