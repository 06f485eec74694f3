"""Tables' names, as they are written and as lineage reports them."""

import re
from typing import NamedTuple

from lineage_app.tracing.limits import Unreadable
from lineage_app.tracing.tokens import Cursor, Token, unexpected

Path = tuple[str, ...]

# Stands in the text of EXECUTE IMMEDIATE for a part that is known only when the script runs.
RUN_TIME_PART = "@run_time_part"
_SHARD = re.compile(r"(.*_)(?:(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])|\d*\*)")
_DECORATOR = re.compile(r"(?:\$\w*|@-?\d[-\d]*)$")
_METADATA_TABLES = ("__TABLES__", "__TABLES_SUMMARY__", "__PARTITIONS_SUMMARY__")
_SEPARATORS = (".", "-", ":", "$", "*")
_MAX_NAME_CHARACTERS = 2500


class TableName(NamedTuple):
    # With the shard's date, without a partition decorator.
    exact: str
    # As lineage reports it.
    id: str
    # False for one shard or one partition.
    is_whole: bool


def read_path(cursor: Cursor) -> Path:
    """A name's parts, wherever its backticks are."""
    last = cursor.peek()
    if not last.is_name and last.text != RUN_TIME_PART and cursor.peek(1).key not in (".", "-"):
        raise unexpected(last)
    pieces = [cursor.take().text]
    while _continues(last, cursor.peek()):
        last = cursor.take()
        pieces.append(last.text)
    return path_of("".join(pieces))


def _continues(last: Token, token: Token) -> bool:
    is_piece = token.kind in ("word", "number", "quoted", "parameter")
    if token.key == "." or (last.key == "." and is_piece):
        return True
    if token.start != last.end:
        return False
    if is_piece:
        # An alias may touch a backtick.
        return last.key in _SEPARATORS or "quoted" not in (token.kind, last.kind)
    return token.key in _SEPARATORS


def path_of(text: str) -> Path:
    if len(text) > _MAX_NAME_CHARACTERS:
        raise Unreadable("A name is too long.")
    before, colon, after = text.replace("`", "").rpartition(":")
    parts = after.split(".")
    if colon and len(parts) > 2:
        # A project of a domain: example.com:shop.eu.orders.
        parts[0] = f"{before}:{parts[0]}"
    elif colon:
        parts.insert(0, before)
    if not all(parts):
        raise Unreadable("A part of a name is empty.")
    return tuple(parts)


def is_metadata(path: Path) -> bool:
    return path[-1] in _METADATA_TABLES or any(part.upper() == "INFORMATION_SCHEMA" for part in path[:-1])


def is_run_time(path: Path) -> bool:
    return any(RUN_TIME_PART in part for part in path)


def table_name(path: Path, project: str, dataset: str) -> TableName:
    """Completes a name with the defaults. If they are missing, it stays as it was written."""
    if len(path) > 3 or any("{" in part for part in path):
        raise Unreadable("A table's name has more than three parts, or is a template.")
    *qualifiers, written = path
    if not qualifiers and dataset:
        qualifiers = [dataset]
    if len(qualifiers) == 1 and project:
        qualifiers.insert(0, project)
    table = _DECORATOR.sub("", written)
    shard = _SHARD.fullmatch(table)
    grouped = f"{shard[1]}*" if shard else table
    return TableName(".".join([*qualifiers, table]), ".".join([*qualifiers, grouped]), grouped == written)
