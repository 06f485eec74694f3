"""The one mapping from an entry's JSON, whether it comes from the API or from an export."""

import functools
import hashlib
import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

import orjson

from catalog_app.entries.names import (
    LONGEST_ENTRY_ID,
    SYSTEM_PROJECT,
    EntryName,
    TableName,
    TypeName,
    fqn_segments,
    system_type,
)
from portal.google.facts import TYPES_HIDDEN_AS_EMPTY

SCHEMA = system_type("schema")
# Its top values and extremes are row data, which the mirror does not hold.
PROFILE = system_type("data-profile")
DEEPEST_NESTING = 64
_LONGEST_PATH_BYTES = 2000
_LONGEST_TABLE_ID_BYTES = 2300
_JSON_WORDS: dict[type, str] = {str: "text", dict: "an object", list: "a list"}
_KINDS = (
    "table",
    "view",
    "dataset",
    "model",
    "routine",
    "topic",
    "bucket",
    "database",
    "dashboard",
    "product",
)
# A Looker view is no view in a database, and a semantic model no trained one.
_ONLY_CALLED_SO = re.compile(
    r"(looker|semantic)[-_](.*[-_])?(view|model|table)|.*feature-view|(?!data-product$).*product"
)
TYPES_OF_THE_CATALOG = (
    *(
        "entrygroup",
        "entrytype",
        "aspecttype",
        "glossary",
        "glossary-category",
        "data-domain",
    ),
)


class BadEntry(ValueError):
    pass


class AspectSnapshot(NamedTuple):
    data: dict[str, Any] | None  # None if the reply did not show it
    changed_at: datetime | None


@dataclass(frozen=True)
class Snapshot:
    name: EntryName
    type_name: TypeName | None
    parent: EntryName | None
    fqn: str
    updated_at: datetime | None
    details: dict[str, Any]  # named as Entry's fields are
    aspects: dict[tuple[TypeName, str], AspectSnapshot] | None  # None if the reply has no view of them
    project_numbers: dict[str, str]  # the ids that this entry gives away, by number

    def with_project_ids(self, ids: Mapping[str, str]) -> Self:
        aspects = self.aspects and {
            (type_name.with_project_id(ids), path): aspect
            for (type_name, path), aspect in self.aspects.items()
        }
        return replace(
            self,
            name=self.name.with_project_id(ids),
            type_name=self.type_name and self.type_name.with_project_id(ids),
            parent=self.parent and self.parent.with_project_id(ids),
            aspects=aspects,
        )

    def data_of(self, type_name: TypeName) -> dict[str, Any] | None:
        aspect = (self.aspects or {}).get((type_name, ""))
        return aspect.data if aspect else None

    @functools.cached_property
    def digest(self) -> uuid.UUID:
        """Leaves out updateTime, which moves even when a write changes nothing."""
        aspects = {f"{name}@{path}": aspect.data for (name, path), aspect in (self.aspects or {}).items()}
        content = [str(self.name), str(self.type_name), str(self.parent), self.fqn, self.details, aspects]
        return uuid.UUID(
            bytes=hashlib.sha256(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)).digest()[:16]
        )


def read_snapshot(entry: Any, *, with_aspects: bool = True) -> Snapshot:
    """Raises BadEntry, naming the field."""
    if not isinstance(entry, dict):
        raise BadEntry("an entry must be a JSON object")
    entry = _storable(entry)
    name = _entry_name(entry, "name")
    if name is None:
        raise BadEntry("the entry has no name")
    parent = _entry_name(entry, "parentEntry")
    in_bigquery = name.in_bigquery()
    fqn = _field(entry, "fullyQualifiedName", str).strip()
    if in_bigquery and in_bigquery[1] in ("", "tables", "models"):
        fqn = fqn or in_bigquery[0].fqn
    if in_bigquery and in_bigquery[1] and parent is None:
        parent = name._replace(entry_id=name.entry_id.rsplit("/", 2)[0])
    type_text = _field(entry, "entryType", str).strip()
    type_name = _type_name(type_text, "entryType") if type_text else None
    # A parent is in its child's group, and a BigQuery entry is in its table's project.
    spellings = {name.project, *([in_bigquery[0].project] if in_bigquery else [])}
    if parent and (parent.location, parent.group) == (name.location, name.group):
        spellings.add(parent.project)
    numbers = [each for each in spellings if each.isdigit()]
    ids = [each for each in spellings if not each.isdigit()]
    return Snapshot(
        name=name,
        type_name=type_name,
        parent=parent,
        fqn=fqn,
        updated_at=read_time(entry, "updateTime"),
        details=_details(entry, name, type_name, fqn),
        aspects=_aspects(entry) if with_aspects else None,
        project_numbers={numbers[0]: ids[0]} if len(numbers) == len(ids) == 1 else {},
    )


def is_about_the_catalog(name: TypeName | None) -> bool:
    """Dataplex lists its own groups, glossaries and the like as entries. They are no assets."""
    return name is not None and name.project == SYSTEM_PROJECT and name.type_id in TYPES_OF_THE_CATALOG


def _kind_of(type_name: TypeName | None) -> str:
    type_id = type_name.type_id.lower() if type_name else ""
    last_word = re.split(r"[-_]", type_id)[-1]
    return last_word if last_word in _KINDS and not _ONLY_CALLED_SO.fullmatch(type_id) else ""


def _details(entry: dict[str, Any], name: EntryName, type_name: TypeName | None, fqn: str) -> dict[str, Any]:
    source = _field(entry, "entrySource", dict)
    table, collection = name.in_bigquery() or (None, "")
    short_name = (table.table or table.dataset) if table else name.entry_id.rstrip("/").rpartition("/")[2]
    kind = _kind_of(type_name) or ((collection[:-1] or "dataset") if table else "entry")
    parts = fqn_segments(fqn.removeprefix("bigquery:")) if fqn.startswith("bigquery:") else []
    is_table = len(parts) == 3 and not fqn.startswith(("bigquery:sharded:", "bigquery:routine:"))
    table_id = TableName(*parts).dotted if is_table else ""
    display_name = _field(source, "displayName", str).strip() or short_name or name.entry_id
    if table and short_name.endswith("*"):
        table_id, display_name = table.dotted, short_name
    if len(table_id.encode()) > _LONGEST_TABLE_ID_BYTES or (table and len(table.dataset.encode()) > 1024):
        raise BadEntry("the table's name is longer than BigQuery allows")
    labels = _field(source, "labels", dict)
    if any(isinstance(value, list | dict) for value in labels.values()):
        raise BadEntry("entrySource.labels must map names to text")
    return {
        "kind": kind if kind in _KINDS else "entry",
        "dataset": table.dataset if table else "",
        "table_id": table_id,
        "short_name": (short_name or name.entry_id).encode()[:1024].decode(errors="ignore"),
        "display_name": display_name,
        "description": _field(source, "description", str).strip(),
        "system": _field(source, "system", str) or ("BIGQUERY" if table else ""),
        "platform": _field(source, "platform", str),
        "resource": _field(source, "resource", str),
        "labels": {key: "" if value is None else str(value) for key, value in labels.items()},
        "ancestors": _field(source, "ancestors", list),
        "created_at": read_time(source, "createTime") or read_time(entry, "createTime"),
        "modified_at": read_time(source, "updateTime"),
    }


def _aspects(entry: dict[str, Any]) -> dict[tuple[TypeName, str], AspectSnapshot]:
    aspects = {}
    for key, aspect in _field(entry, "aspects", dict).items():
        type_text, _, path = key.partition("@")
        type_name = _type_name(type_text, "the aspect key")
        if not isinstance(aspect, dict) or not isinstance(data := aspect.get("data"), dict | None):
            raise BadEntry(f"aspect {key[:200]} must be an object whose data is an object")
        if len(path.encode()) > _LONGEST_PATH_BYTES:
            raise BadEntry(f"an aspect's path is over {_LONGEST_PATH_BYTES:,} bytes")
        guarded = type_name.project == SYSTEM_PROJECT and type_name.type_id in TYPES_HIDDEN_AS_EMPTY
        if guarded and not data:
            data = None
        elif type_name == PROFILE:
            data = {}
        aspects[type_name, path] = AspectSnapshot(data, read_time(aspect, "updateTime"))
    return aspects


@functools.cache
def snake_case(name: str) -> str:
    return re.sub(r"[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def _field(record: dict[str, Any], name: str, kind: type) -> Any:
    """Google's JSON may spell a field either way, and null means unset."""
    value = record.get(name)
    if value is None:
        value = record.get(snake_case(name))
    if value is None:
        return kind()
    if not isinstance(value, kind):
        raise BadEntry(f"{name} must be {_JSON_WORDS[kind]}")
    return value


def _entry_name(entry: dict[str, Any], field: str) -> EntryName | None:
    text = _field(entry, field, str).strip()
    name = EntryName.parse(text)
    if text and name is None:
        raise BadEntry(f"{field} {text[:100]!r} is not like projects/P/locations/L/entryGroups/G/entries/ID")
    if name and len(name.entry_id) > LONGEST_ENTRY_ID:
        raise BadEntry(f"{field} has an entry id of over {LONGEST_ENTRY_ID:,} characters")
    return name


def _type_name(text: str, what: str) -> TypeName:
    name = TypeName.parse(text)
    if name is None:
        raise BadEntry(f"{what} {text[:100]!r} does not name a type by project, location and id")
    return name


def read_time(record: dict[str, Any], field: str) -> datetime | None:
    text = _field(record, field, str).strip()
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(text.upper().removesuffix(" UTC"))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise BadEntry(f"{field} {text[:100]!r} is not a time such as 2026-03-01T09:30:00Z") from None


def _storable(entry: dict[str, Any]) -> dict[str, Any]:
    """Walking every value is slow, so a look at the text says whether there is need."""
    try:
        # Indentation shows the depth of nesting.
        text = orjson.dumps(entry, option=orjson.OPT_INDENT_2)
    except orjson.JSONEncodeError:
        text = None
    if text is None or b"\n" + b"  " * (DEEPEST_NESTING + 1) in text:
        raise BadEntry(f"the entry is nested more than {DEEPEST_NESTING} deep")
    return tidied(entry) if b"\\u0000" in text or b".0\n" in text or b".0,\n" in text else entry


def tidied(value: Any) -> Any:
    """Drops NUL, which PostgreSQL cannot hold, and turns 3.0 into 3, since the API mixes them."""
    if isinstance(value, str):
        return value.replace("\x00", "\N{REPLACEMENT CHARACTER}")
    if isinstance(value, dict):
        return {tidied(key): tidied(member) for key, member in value.items()}
    if isinstance(value, list):
        return [tidied(item) for item in value]
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value
