"""One version of a project: its scripts, and which statements define each table."""

import functools
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from lineage_app.dbt.artifacts import files_in, read_project
from lineage_app.sql_files.scripts import scripts_at, targets_by_pattern
from lineage_app.tracing import Trace, trace_scripts
from lineage_app.tracing.templates import is_template
from lineage_app.tracing.tracer import Memory
from portal.errors import PortalError

_WORD, _NAME = re.compile(r"\w+"), re.compile(r"\w+(?:\.\w+)*")
# A name without a dataset counts only before what SQL has there, since comments have such words too.
_WRITES = re.compile(
    r"\b(?:(?:create|replace|materialized|external|alter|truncate|drop)\s+(?:table\s+function|table|view|function)"
    r"(?:\s+if(?:\s+not)?\s+exists)?|(?:insert|merge)(?:\s+into)?|update|delete(?:\s+from)?)\s+"
    r"([\w:-]+\.[\w.:-]+|\w+(?=\s*(?:\(|(?:as|set|select|values|using|where|options|partition|cluster)\b)))"
)
_SHARD_ENDING, _STAR = re.compile(r"_\d*$"), re.compile(r"(?<!\()\*|\bfunction\b", re.I)
_COMMENT = re.compile(r"(?<=\s)(?:--[^\n]*|/\*.*?\*/)")
_ANYTHING = "*"


@dataclass
class Version:
    scripts: dict[str, str]
    # By script, the table that its bare query defines.
    targets: dict[str, str]
    project: str = ""
    schemas: dict[str, list[str]] = field(default_factory=dict)
    # For the tables whose SQL is not known: something that changes with them, and the tables that they read.
    opaque: dict[str, tuple[str, list[str]]] = field(default_factory=dict)

    # By table, the columns that a dbt contract demands.
    contracts: dict[str, list[str]] = field(default_factory=dict)
    # By a dbt test or a model's config, the table that it is about and the columns that it names.
    needs: dict[str, tuple[str, list[str]]] = field(default_factory=dict)
    memory: Memory = field(default_factory=dict)

    @functools.cached_property
    def words(self) -> dict[str, set[str]]:
        return {name: set(_WORD.findall(sql.lower())) for name, sql in self.scripts.items()}

    @functools.cached_property
    def made(self) -> dict[str, set[str]]:
        """Returns, by script, the short names of the tables and functions that it may write."""
        return {name: _made_by(sql, self.targets.get(name, "")) for name, sql in self.scripts.items()}

    @functools.cached_property
    def named(self) -> dict[str, set[str]]:
        """Returns, by script, the short names that it may mention."""
        return {name: _named_in(sql, self.targets.get(name, "")) for name, sql in self.scripts.items()}

    def traced(self, names: Collection[str], replaced: dict[str, str] | None = None) -> dict[str, Trace]:
        scripts = {name: sql for name, sql in (self.scripts | (replaced or {})).items() if name in names}
        writers = defaultdict(list)
        for name in sorted(scripts):
            for table in self.made[name]:
                writers[table].append(name)
        needs = {
            name: [each for table in sorted(writers.keys() & self.named[name]) for each in writers[table]]
            for name in scripts
        }
        return trace_scripts(
            scripts,
            project=self.project,
            schemas=self.schemas.get,
            targets=self.targets,
            likely_needs=needs,
            memory=self.memory,
        )


def _short_name(name: str, target: str = "") -> str:
    """Returns a name's dataset and table, without the date of a shard. A bare one lies beside the target."""
    parts = name.split(".") if "." in name else [*target.lower().split(".")[:-1], name]
    return _SHARD_ENDING.sub("_", ".".join(parts[-2:]))


@functools.lru_cache(maxsize=20_000)
def _made_by(sql: str, target: str) -> set[str]:
    names = [*_WRITES.findall(_COMMENT.sub(" ", sql).lower().replace("`", "")), target.lower()]
    return {_short_name(each, target) for each in names if each}


@functools.lru_cache(maxsize=20_000)
def _named_in(sql: str, target: str) -> set[str]:
    names = {_short_name(each, target) for each in set(_NAME.findall(sql.lower().replace("`", "")))}
    # Its dataset may be set as it runs, or by a template.
    return names | {_ANYTHING} if "@@dataset" in sql or is_template(sql) else names


def near(changed: set[str], *versions: Version, only_upstream: bool = False) -> set[str]:
    """Returns the scripts that a change may reach, and those that give them their columns.

    It goes by the names in their text, and rather finds too many. Only these are traced.
    """
    readers, writers = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for version in versions:
        for script, made in version.made.items():
            for name in made:
                writers[name].add(script)
    for version in versions:
        for script, named in version.named.items():
            loose = (
                {each for each in writers if each.rpartition(".")[2] in version.words[script]}
                if _ANYTHING in named
                else set()
            )
            for name in writers.keys() & named | loose:
                readers[name].add(script)
    reached, level = set(changed), set() if only_upstream else set(changed)
    while level:
        made = {name for each in versions for script in level for name in each.made.get(script, ())}
        level = {script for name in made for script in readers[name] | writers[name]} - reached
        reached |= level
    level = set(reached)
    while level:
        found = {script for name, own in readers.items() if own & level for script in writers[name]} - reached
        reached |= found
        level = {
            script for script in found if any(_STAR.search(each.scripts.get(script, "")) for each in versions)
        }
    return reached


def read_version(path: Path, project: str, patterns: list[str], encoding: str) -> Version:
    if path.is_file() or any(path.glob("manifest.json*")) or any(path.glob("target/manifest.json*")):
        return _of_dbt(path)
    if (path / "dbt_project.yml").exists():
        raise PortalError(f"{path} is a dbt project without a manifest.", remedy="Run `dbt compile` there.")
    if (path / "workflow_settings.yaml").exists() or (path / "dataform.json").exists():
        raise PortalError(
            f"{path} is a Dataform project.", remedy="Give what `dataform compile --json` prints."
        )
    scripts = list(scripts_at([path], encoding))
    for each in scripts:
        if each.problem:
            raise PortalError(f"{each.title}: {each.problem}")
    targets = targets_by_pattern([str(each.path) for each in scripts], patterns, "")
    named = {each.name: targets[str(each.path)] for each in scripts if str(each.path) in targets}
    return Version({each.name: each.sql for each in scripts}, named, project)


def _of_dbt(path: Path) -> Version:
    files = {name: read for name, read in files_in(path).items() if not name.startswith("run_results")}
    project, version = read_project(files), Version({}, {})
    for key, cause in project.problems.items():
        raise PortalError(f"{key[:200]} in {path} cannot be read, so nothing can be ruled out.", detail=cause)
    tables = {key: ".".join(each.relation) or key for key, each in project.resources.items()}
    for key, each in project.resources.items():
        if each.is_catalogued and not each.sql:
            version.schemas[tables[key]] = [column["name"] for column in each.columns]
        if each.has_contract:
            version.contracts[tables[key]] = [column["name"].lower() for column in each.columns]
        if each.sql and each.is_script:
            version.scripts[key] = each.sql
        elif each.sql and project.adapter == "bigquery":
            # An ephemeral model's SQL is part of its readers'.
            if each.materialized != "ephemeral":
                version.scripts[key], version.targets[key] = each.sql, tables[key]
        elif each.kind != "source":
            version.opaque[tables[key]] = (
                each.checksum + each.sql,
                [tables[one] for one in each.parents if one in tables],
            )
    # An assertion is a view, which breaks like any other.
    for key, test in project.tests.items():
        if test.sql:
            version.scripts[key], version.targets[key] = test.sql, key
        elif test.subject in tables:
            version.needs[key] = tables[test.subject], [test.column]
    for key, each in project.resources.items():
        version.needs[f"the config of {key}"] = tables[key], each.key_columns
    return version
