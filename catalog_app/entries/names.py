"""Every spelling of an entry, a type or a table, and the one form in which each is stored."""

import hashlib
import re
import uuid
from collections.abc import Mapping
from typing import NamedTuple, Self
from urllib.parse import parse_qs, unquote, urlsplit

from portal.google.facts import SHARDED_SUFFIX
from portal.google.unverified import QUOTED_IN_NAMES

SYSTEM_PROJECT = "dataplex-types"
SYSTEM_PROJECT_NUMBER = "655216118709"
# Holds the types of what other origins, such as dbt, say of an entry. No Google project can have this id.
CONTRIBUTED_PROJECT = "_origin"
BIGQUERY_GROUP = "@bigquery"
GLOSSARY_GROUP = "@dataplex"
# The portal's own, for what was discovered in lakes. Dataplex has no such group.
LAKES_GROUP = "@lakes"
LONGEST_ENTRY_ID = 4000

_PROJECT = r"[^/\s@]{1,200}"
_WORD = r"[^/\s.@]{1,100}"
_ENTRY = re.compile(
    rf"projects/({_PROJECT})/locations/({_WORD})/entryGroups/([^/\s]{{1,100}})/entries/(.+)", re.S
)
_TYPE = re.compile(rf"projects/({_PROJECT})/locations/({_WORD})/(?:aspect|entry)Types/({_WORD})")
_DOTTED_TYPE = re.compile(rf"({_PROJECT})\.({_WORD})\.({_WORD})")
_RESOURCE = re.compile(
    rf"(?:(?://)?bigquery\.googleapis\.com/)?projects/({_PROJECT})/datasets/([^/]+)(?:/(\w+)/([^/]+))?"
)
_TERM = re.compile(rf"projects/({_PROJECT})/locations/({_WORD})/glossaries/([^/]+)/terms/([^/]+)")
_FQN_SEGMENT = re.compile(r"`((?:[^`]|``)*)`|([^.`]+)")
_DOMAIN_PROJECT = re.compile(r"([a-z0-9-]+(?:\.[a-z0-9-]+)+:[a-z][a-z0-9-]*)[.:](.+)")
_CONSOLE_TABLE = re.compile(r"!4m3!1s([^!]+)!2s([^!]+)!3s([^!]+)")
_CONSOLE_DATASET = re.compile(r"!3m2!1s([^!]+)!2s([^!]+)")
_SHARD = re.compile(r"(.*\D)(?:(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])|\*)", re.A)
_NEEDS_QUOTES = re.compile(QUOTED_IN_NAMES)


def key_of(name: str) -> uuid.UUID:
    """Names run to 4,000 characters, which is more than an index holds."""
    return uuid.UUID(bytes=hashlib.sha256(name.encode()).digest()[:16])


def shard_prefix(name: str) -> str | None:
    """Returns hits_ for hits_20260301 and for hits_*, and None for a name that is no shard's."""
    match = _SHARD.fullmatch(name)
    return match[1] if match else None


def family_key(project: str, dataset: str, prefix: str) -> uuid.UUID:
    """Returns a key that is the same for all shards of one table."""
    return key_of(f"{project}.{dataset}.{prefix.rstrip('_')}")


class TableName(NamedTuple):
    """A BigQuery table, or with no table a dataset. What a spelling leaves out is empty."""

    project: str
    dataset: str
    table: str

    @property
    def dotted(self) -> str:
        return ".".join(filter(None, self))

    @property
    def fqn(self) -> str:
        return "bigquery:" + ".".join(quoted_segment(part) for part in self if part)


def _table_in(resource: re.Match[str]) -> TableName:
    """All shards of a table go by the name that a query gives them, such as hits_*."""
    return TableName(resource[1], resource[2], (resource[4] or "").replace(SHARDED_SUFFIX, "*"))


def quoted_segment(segment: str) -> str:
    return f"`{segment.replace('`', '``')}`" if _NEEDS_QUOTES.search(segment) else segment


def fqn_segments(text: str) -> list[str]:
    return [quoted.replace("``", "`") or plain for quoted, plain in _FQN_SEGMENT.findall(text)]


class TermName(NamedTuple):
    project: str
    location: str
    glossary: str
    term: str

    def entry_name(self, project_number: str) -> "EntryName":
        inner = f"projects/{project_number}/locations/{self.location}/glossaries/{self.glossary}"
        return EntryName(self.project, self.location, GLOSSARY_GROUP, f"{inner}/terms/{self.term}")


class EntryName(NamedTuple):
    project: str
    location: str
    group: str
    entry_id: str

    @classmethod
    def parse(cls, text: str) -> Self | None:
        match = _ENTRY.fullmatch(text)
        return cls(match[1], match[2].lower(), match[3], match[4]) if match else None

    def __str__(self) -> str:
        return "projects/{}/locations/{}/entryGroups/{}/entries/{}".format(*self)

    def with_project_id(self, project_ids: Mapping[str, str]) -> Self:
        return self._replace(project=project_ids[self.project]) if self.project in project_ids else self

    def in_bigquery(self) -> tuple[TableName, str] | None:
        """Returns its BigQuery name and its collection, which is empty for a dataset."""
        match = _RESOURCE.fullmatch(self.entry_id) if self.group == BIGQUERY_GROUP else None
        return (_table_in(match), match[3] or "") if match else None

    def in_glossary(self) -> TermName | None:
        """The term whose own entry this is. Its project is spelt as a number, as a rule."""
        match = _TERM.fullmatch(self.entry_id) if self.group == GLOSSARY_GROUP else None
        return TermName(*match.groups()) if match else None


class TypeName(NamedTuple):
    project: str
    location: str
    type_id: str

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Reads a resource name, or the dotted form that aspect keys have."""
        match = _TYPE.fullmatch(text) or _DOTTED_TYPE.fullmatch(text)
        if match is None:
            return None
        project = SYSTEM_PROJECT if match[1] == SYSTEM_PROJECT_NUMBER else match[1]
        return cls(project, match[2].lower(), match[3])

    def __str__(self) -> str:
        return ".".join(self)

    def resource(self, collection: str) -> str:
        return f"projects/{self.project}/locations/{self.location}/{collection}/{self.type_id}"

    def with_project_id(self, project_ids: Mapping[str, str]) -> Self:
        return self._replace(project=project_ids[self.project]) if self.project in project_ids else self


def system_type(type_id: str) -> TypeName:
    return TypeName(SYSTEM_PROJECT, "global", type_id)


def aspect_key(type_name: TypeName, path: str) -> str:
    return f"{type_name}@{path}" if path else str(type_name)


def read_pasted_name(text: str) -> EntryName | TableName | None:
    """Returns what a person means by a name, an FQN, a resource name or a console link."""
    text = text.strip().rstrip(";,.?").strip("\"'[]<> ")
    if text.startswith(("https://", "http://")):
        return _read_link(text)
    if entry := EntryName.parse(text.removeprefix("//dataplex.googleapis.com/")):
        in_bigquery = entry.in_bigquery()
        return in_bigquery[0] if in_bigquery and in_bigquery[1] != "routines" else entry
    if resource := _RESOURCE.fullmatch(text):
        return _table_in(resource)
    if text.startswith("bigquery:sharded:"):
        text = text.removeprefix("bigquery:sharded:").rstrip("*") + "*"
    if text.startswith("bigquery:"):
        parts = fqn_segments(text.removeprefix("bigquery:"))
        return TableName(*[*parts, ""][:3]) if len(parts) in (2, 3) else None
    text = text.replace("`", "").replace(SHARDED_SUFFIX, "*")
    if domain := _DOMAIN_PROJECT.fullmatch(text):
        parts = [domain[1], *domain[2].split(".")]
    else:
        parts = text.replace(":", ".", 1).split(".")
    if not 1 <= len(parts) <= 3 or not all(parts):
        return None
    project, dataset, table = ["", "", *parts][-3:]
    # A partition decorator, as in orders$20260301, names the same table.
    return TableName(project, dataset, table.partition("$")[0] or table)


def _read_link(link: str) -> EntryName | TableName | None:
    if "%00" in link:
        return None
    try:
        url = urlsplit(link)
    except ValueError:
        return None
    if "/entryGroups/" in (path := unquote(url.path)) and "/projects/" in path:
        return read_pasted_name(path[path.index("/projects/") + 1 :])
    query = {name: values[0] for name, values in parse_qs(url.query).items()}
    if tables := _CONSOLE_TABLE.findall(query.get("ws", "")):
        return TableName(*tables[0])
    if dataset := _CONSOLE_DATASET.search(query.get("ws", "")):
        return TableName(dataset[1], dataset[2], "")
    if "d" in query:
        return TableName(query.get("p") or query.get("project", ""), query["d"], query.get("t", ""))
    return None
