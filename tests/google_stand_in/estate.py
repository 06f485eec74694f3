"""What the stand-in holds. Tests change it directly, as people would in Google's console.

Names and aspect keys here use project ids. catalog.py mixes the numbers in on the way out.
"""

import uuid
import zlib
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from tests.google_stand_in.errors import Refusal
from tests.google_stand_in.glossaries import SYSTEM, Glossaries
from tests.google_stand_in.lakes import Lakes
from tests.google_stand_in.lineage import Lineage
from tests.google_stand_in.templates import SYSTEM_ASPECT_TYPES, record

READ, WRITE, READ_DATA, LIST_LOCATIONS = (
    "read",
    "write",
    "dataplex.entries.getData",
    "dataplex.locations.list",
)
READ_BIGQUERY, READ_GLOSSARY = "bigquery.tables.get", "dataplex.glossaries.list"
READ_LAKES, READ_ENTITIES = "dataplex.lakes.list", "dataplex.entities.list"
USE_TYPES, USE_TERMS = "dataplex.aspectTypes.use", "dataplex.glossaryTerms.use"
EDIT_SCANS, QUERY = "dataplex.datascans.update", "bigquery.jobs.create"
READ_LINEAGE, WRITE_LINEAGE = "datalineage.events.list", "datalineage.events.create"


@dataclass
class Project:
    id: str
    number: str
    api_enabled: bool = True
    permissions: set = field(
        default_factory=lambda: {
            READ,
            WRITE,
            USE_TYPES,
            USE_TERMS,
            READ_DATA,
            LIST_LOCATIONS,
            READ_BIGQUERY,
            READ_GLOSSARY,
            READ_LAKES,
            READ_ENTITIES,
            EDIT_SCANS,
            QUERY,
            READ_LINEAGE,
            WRITE_LINEAGE,
        }
    )


def type_resource(key, collection="aspectTypes"):
    project, location, type_id = key.rsplit(".", 2)
    return f"projects/{project}/locations/{location}/{collection}/{type_id}"


def column(name, data_type="STRING", *members):
    built = {
        "name": name,
        "dataType": data_type,
        "metadataType": "STRUCT" if members else "OTHER",
        "mode": "NULLABLE",
    }
    return built | ({"fields": list(members)} if members else {})


class Estate(Glossaries, Lakes, Lineage):
    def __init__(self):
        Glossaries.__init__(self)
        Lakes.__init__(self)
        Lineage.__init__(self)
        self.projects = {}
        self.resources = {}  # entry groups, entry types and aspect types, by name
        self.entries = {}  # by group name, then by entry name
        self.in_bigquery = {}  # by dotted name: what BigQuery's own API adds to a dataset or a table
        self.product_assets = {}  # by the data product's name
        self.rows = {}  # Arrow tables, by dotted name
        self.closed_tags, self.masked_tags = set(), set()
        self.bigquery_jobs = {}  # by id
        self.analyser = None  # called with each statement, and the schemas of its tables
        self.newer_fields = set()  # which Google takes and gives, and its clients do not know
        self.forbidden_locations = {}  # the refusal that each gives
        self.subscriptions, self.longest_pull_seconds = {}, 0
        self.queries = []  # the bodies of those that ran
        self.made_tables, self.inserted = {}, {}  # by dotted name; rows by their insert id
        # Each costs every sync four jobs, so others are added when something is put there.
        self.regions = ["europe-west1"]
        self._last_time = datetime.now(UTC)
        self.add_project(SYSTEM, "655216118709")
        for type_id, template in SYSTEM_ASPECT_TYPES.items():
            self.add_aspect_type(f"{SYSTEM}.global.{type_id}", template)
        for kind in ("table", "view", "dataset"):
            required = [f"bigquery-{kind}", *([] if kind == "dataset" else ["schema"])]
            keys = [f"{SYSTEM}.global.{each}" for each in required]
            self.add_entry_type(f"{SYSTEM}.global.bigquery-{kind}", required=keys, typeAliases=[kind.upper()])

    def now(self):
        self._last_time = max(datetime.now(UTC), self._last_time + timedelta(microseconds=1))
        return f"{self._last_time:%Y-%m-%dT%H:%M:%S.%fZ}"

    def add_project(self, project_id, number=None):
        if project_id not in self.projects:
            project = Project(project_id, number or str(10**11 + zlib.crc32(project_id.encode())))
            self.projects[project.id] = self.projects[project.number] = project
        return self.projects[project_id]

    def project(self, id_or_number):
        if id_or_number not in self.projects:
            # Google does not say whether a project exists.
            raise Refusal(403, f"Permission denied on resource project {id_or_number}.")
        return self.projects[id_or_number]

    def with_id(self, name):
        _, project, rest = f"{name}/".split("/", 2)
        return f"projects/{self.project(project).id}/{rest}"[:-1]

    def with_number(self, name):
        _, project, rest = name.split("/", 2)
        return f"projects/{self.project(project).number}/{rest}"

    def respell_key(self, key, spelling):
        type_key, at, path = key.partition("@")
        project, *rest = type_key.rsplit(".", 2)
        return ".".join([getattr(self.project(project), spelling), *rest]) + at + path

    def add_resource(self, name, **fields):
        self.add_project(name.split("/")[1])
        if (location := name.split("/")[3]) not in ("global", "us", "eu", *self.regions):
            self.regions.append(location)
        times = {"createTime": self.now(), "updateTime": self.now()}
        self.resources[name] = {"name": name, "uid": str(uuid.uuid4()), "etag": self.now(), **times, **fields}
        return self.resources[name]

    def add_aspect_type(self, key, template, **fields):
        return self.add_resource(type_resource(key), metadataTemplate=template, **fields)

    def add_entry_type(self, key, required=(), **fields):
        aspects = [{"type": type_resource(each)} for each in required]
        return self.add_resource(type_resource(key, "entryTypes"), requiredAspects=aspects, **fields)

    def required_aspects(self, entry):
        required = self.resources.get(entry.get("entryType"), {}).get("requiredAspects", [])
        return {".".join(each["type"].split("/")[1::2]) for each in required}

    def add_entry(self, name, entry_type, *, aspects=None, **fields):
        group = name.partition("/entries/")[0]
        if group not in self.resources:
            self.add_resource(group)
        times = {"createTime": self.now(), "updateTime": self.now()}
        entry = {
            "name": name,
            "entryType": type_resource(entry_type, "entryTypes"),
            **times,
            **fields,
            "aspects": {},
        }
        self.entries.setdefault(group, {})[name] = entry
        for key, data in (aspects or {}).items():
            self.set_aspect(name, key, data)
        self.tell_feeds("CREATE", entry)
        return name

    def tell_feeds(self, change, entry, **how):
        for subscription in self.subscriptions.values():
            subscription.tell(change, entry, **how)

    def add_dataset(self, dotted, *, location="eu", labels=None, aspects=None):
        return self._add_bigquery(dotted.split("."), location, "dataset", aspects, labels=labels or {})

    def add_table(self, dotted, *, location="eu", columns=("id",), labels=None, aspects=None, description=""):
        path = dotted.split(".")
        if self.find(self.bigquery_name(path[:2], location)) is None:
            self.add_dataset(".".join(path[:2]), location=location)
        schema = {"fields": [column(each) if isinstance(each, str) else each for each in columns]}
        aspects = {f"{SYSTEM}.global.schema": schema} | (aspects or {})
        return self._add_bigquery(
            path, location, "table", aspects, labels=labels or {}, description=description
        )

    def add_sharded_table(self, prefix, shards, *, in_name=None, **more):
        """`shards` has the rows of each by its date. `in_name` is the prefix as the entry's FQN has it."""
        self.rows |= {prefix + day: rows for day, rows in shards.items()}
        name = self.add_table(
            f"{prefix}@BigQueryDateShardedTable", columns=max(shards.items())[1].column_names, **more
        )
        self.find(name)["fullyQualifiedName"] = f"bigquery:sharded:{in_name or prefix}"
        return name

    def bigquery_name(self, path, location):
        resource = f"projects/{path[0]}/datasets/{path[1]}" + "".join(
            f"/tables/{table}" for table in path[2:]
        )
        group = f"projects/{path[0]}/locations/{location}/entryGroups/@bigquery"
        return f"{group}/entries/bigquery.googleapis.com/{resource}"

    def _add_bigquery(self, path, location, kind, aspects, **source):
        name = self.bigquery_name(path, location)
        source |= {"system": "BIGQUERY", "displayName": path[-1], "location": location}
        source |= {"resource": name.partition("googleapis.com/")[2], "createTime": self.now()}
        return self.add_entry(
            name,
            f"{SYSTEM}.global.bigquery-{kind}",
            aspects={f"{SYSTEM}.global.bigquery-{kind}": {"type": kind.upper()}} | (aspects or {}),
            fullyQualifiedName="bigquery:" + ".".join(path),
            entrySource=source,
            **({"parentEntry": self.bigquery_name(path[:2], location)} if kind == "table" else {}),
        )

    def find(self, name):
        return self.entries.get(name.partition("/entries/")[0], {}).get(name)

    def delete_entry(self, name):
        self.tell_feeds("DELETE", self.entries[name.partition("/entries/")[0]].pop(name))
        self.drop_links_of(name)

    def is_listed(self, resource):
        return self.lists_term_entries or not resource.endswith("/entryGroups/@dataplex")

    def aspect_data(self, name, key):
        return self.find(name)["aspects"].get(key, {}).get("data")

    def set_aspect(self, name, key, data):
        """None deletes it. The entry's time always moves; the aspect's only if its content does."""
        entry = self.find(name)
        entry["updateTime"] = now = self.now()
        old = entry["aspects"].get(key, {})
        if data is None:
            entry["aspects"].pop(key, None)
        elif old.get("data") != data:
            entry["aspects"][key] = {
                "createTime": old.get("createTime", now),
                "updateTime": now,
                "data": data,
            }
        self.tell_feeds("UPDATE", entry, by_bigquery=key.endswith(".schema"))

    def load_export(self, entries):
        """Types that an export only names are made up from the first data that shows them."""
        for entry in entries:
            number, resource = entry["name"].split("/")[1], entry["name"].partition("googleapis.com/")[2]
            self.add_project(
                resource.split("/")[1] if resource else number, number if number.isdigit() else None
            )
        for entry in entries:
            aspects = {
                self.respell_key(key, "id"): each["data"] for key, each in entry.get("aspects", {}).items()
            }
            for key, data in aspects.items():
                self._widen_type(key.partition("@")[0], data)
            entry_type = ".".join(self.with_id(entry["entryType"]).split("/")[1::2])
            rest = {
                key: entry[key]
                for key in ("fullyQualifiedName", "entrySource", "parentEntry")
                if key in entry
            }
            self.add_entry(self.with_id(entry["name"]), entry_type, aspects=aspects, **rest)

    def _widen_type(self, key, data):
        if key.startswith(SYSTEM):
            return
        aspect_type = self.resources.get(type_resource(key)) or self.add_aspect_type(key, record())
        fields = aspect_type["metadataTemplate"].setdefault("recordFields", [])
        for name in [name for name in data if all(each["name"] != name for each in fields)]:
            kind = {bool: "bool", int: "double", float: "double"}.get(type(data[name]), "string")
            fields.append({"name": name, "type": kind, "index": len(fields) + 1})
