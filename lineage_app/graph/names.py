"""The one name that a node has, whichever origin speaks of it."""

import functools
import re
import uuid

from catalog_app.entries.names import (
    TableName,
    family_key,
    fqn_segments,
    key_of,
    quoted_segment,
    shard_prefix,
)
from portal.google.unverified import TEMPORARY_DATASETS

LONGEST_NAME = 4000
_BIGQUERY, _SHARDED = "bigquery:", "bigquery:sharded:"
_TEMPORARY = re.compile(TEMPORARY_DATASETS)
# A partition, a snapshot, or dbt's scratch copy of the table.
_SAME_TABLE = re.compile(r"(__dbt_(tmp|backup)[\d_]*)?([$@].*)?$")
_TABLE_ID = re.compile(r"((?:[^:]+\.[^:.]+:)?[^:.]+)[.:]([^.]+)\.([^.]+)")
_PART_OF_A_DATASET = re.compile(r"\w+=|\*|part-|_temporary$|(19|20)\d\d-?[01]\d-?[0-3]\d$")
_SCRATCH_FOLDER = re.compile(r"\.(spark-bigquery|spark-staging|hive-staging)")
_STORES = {"gs": "gcs", "s3": "s3", "s3a": "s3", "s3n": "s3"}


def joined(system: str, *segments: str) -> str:
    return f"{system}:" + ".".join(quoted_segment(each) for each in segments if each)


def table_in(fqn: str) -> TableName | None:
    """Shards have the prefix of their names as their table."""
    if not fqn.startswith((_BIGQUERY, "files:")) or fqn.startswith("bigquery:routine:"):
        return None
    parts = fqn_segments(fqn.removeprefix(_SHARDED) if is_sharded(fqn) else fqn.partition(":")[2])
    return TableName(*parts) if len(parts) == 3 else None


def is_sharded(fqn: str) -> bool:
    return fqn.startswith(_SHARDED)


@functools.lru_cache(maxsize=8192)
def canonical(fqn: str) -> str:
    """Returns the name under which the graph keeps a table, which is empty for a temporary one.

    A table of files goes by its id, as it does in SQL.
    """
    if (name := table_in(fqn)) is None:
        return fqn
    if _TEMPORARY.fullmatch(name.dataset):
        return ""
    table = _SAME_TABLE.sub("", name.table, count=1) or name.table
    prefix = table[:-1].rstrip("0123456789") if table.endswith("*") else shard_prefix(table)
    if prefix or is_sharded(fqn):
        return joined(_SHARDED[:-1], name.project, name.dataset, prefix or table)
    return name._replace(table=table).fqn


def is_whole(fqn: str) -> bool:
    """Says whether the name is a whole table, and not a partition, a shard or a scratch copy.

    To drop one is not to drop its node.
    """
    name = table_in(fqn)
    return bool(fqn) and (name is None or canonical(fqn) == name.fqn)


def fqn_of_table(table_id: str) -> str:
    """Returns a table id's fully qualified name, which is not canonical yet.

    Empty unless the id has all three parts.
    """
    parts = _TABLE_ID.fullmatch(table_id.replace("`", ""))
    return TableName(*parts.groups()).fqn if parts else ""


def dataset_folder(path: str) -> str:
    """Partitions and globs belong to the folder above them, and all scratch folders of a kind are one."""
    folders = path.strip("/").split("/")
    for place, each in enumerate(folders):
        if scratch := _SCRATCH_FOLDER.match(each):
            return "/".join([*folders[:place], scratch[0]])
        if place and _PART_OF_A_DATASET.match(each):
            return "/".join(folders[:place])
    return "/".join(folders)


def fqn_of_object(scheme: str, bucket: str, path: str) -> str:
    return joined(
        _STORES.get(scheme, scheme), bucket, path.strip("/") if scheme == "kafka" else dataset_folder(path)
    )


def fqn_in_sql(name: str) -> str:
    """Returns the fully qualified name of a table's id or of a URI."""
    if uri := re.fullmatch(r"(\w+)://([^/]+)(.*)", name, re.S):
        return fqn_of_object(*uri.groups())
    return canonical(fqn_of_table(name))


def key_for(fqn: str) -> uuid.UUID:
    """Returns the node's key: its entry's fqn_key, or for shards the key of their family."""
    name = table_in(fqn) if is_sharded(fqn) else None
    return family_key(*name) if name else key_of(fqn)


def split_label(fqn: str) -> tuple[str, str]:
    """Returns where it lives, and what it is called there."""
    if name := table_in(fqn):
        return f"{name.project}.{name.dataset}", name.table + ("*" if is_sharded(fqn) else "")
    system, _, rest = fqn.partition(":")
    *place, last = fqn_segments(rest) or [fqn]
    return f"{system}:{'.'.join(place)}".rstrip(":"), last


def label_of(fqn: str) -> str:
    return ".".join(split_label(fqn)) if table_in(fqn) else fqn
