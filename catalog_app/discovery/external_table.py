"""Whether BigQuery could read a table's files as they are, and the statement that would let it."""

import re
from collections.abc import Iterator

from catalog_app.discovery.findings import AVRO, CSV, JSON, PARQUET, Contents, Table
from catalog_app.discovery.names import free_name, identifier
from catalog_app.discovery.schema import Field, Schema, every_field
from catalog_app.discovery.text_files import BZIP2, GZIP
from portal.files.quotations import NONE

BUCKET = "gs://BUCKET"
_COLUMN_NAME = re.compile(r"(?!_TABLE_|_FILE_|_PARTITION)[A-Za-z_]\w{0,299}", re.A | re.I)
_ENDING = re.compile(r"\.[^.]+(?:\.gz|\.gzip)?$")
_ENCODINGS = {"utf-8": "", "iso8859-1": "ISO_8859_1", "utf-16-le": "UTF_16LE", "utf-16-be": "UTF_16BE"}
_MOST_PARTITION_KEYS, _DEEPEST, _MOST_URIS = 10, 15, 200


def obstacles_of(table: Table) -> list[str]:
    """Lists the reasons why BigQuery could not read the table."""
    return list(dict.fromkeys(_obstacles(table)))[:5]


def _obstacles(table: Table) -> Iterator[str]:
    keys = [key for key, _ in table.files[0].partitions]
    for each in table.kinds:
        yield from each.obstacles
        if each.compression == BZIP2:
            yield "BigQuery reads text that is compressed with gzip, and not with bzip2."
        if each.dialect.encoding not in (_ENCODINGS if table.format == CSV else ["utf-8"]):
            yield f"It is encoded as {each.dialect.encoding}. Save it as UTF-8."
        if twice := {key.casefold() for key in keys} & {field.name.casefold() for field in each.schema}:
            yield f"{min(twice)} is both a partition key and a column in the files."
    if "" in keys:
        yield "Its partition folders are not named key=value."
    if len(keys) > _MOST_PARTITION_KEYS:
        yield f"It has over {_MOST_PARTITION_KEYS} partition keys."
    if table.format in (CSV, JSON) and len(set(map(_layout, table.kinds))) > 1:
        yield "Its files differ in their columns, delimiter, header or compression."
    if not _uris(table):
        yield "Other files lie among its own, and no wildcard tells them apart."
    # CSV goes by position, so the statement can give its columns other names.
    for path, field in every_field([*table.partitions, *(table.schema if table.format != CSV else ())]):
        if not _COLUMN_NAME.fullmatch(field.name):
            yield f"BigQuery does not allow the name {path[:100]!r} in an external table."
        elif path.count(".") >= _DEEPEST:
            yield f"Its columns are nested over {_DEEPEST} deep."


def _layout(contents: Contents) -> tuple[object, ...]:
    dialect, names = (
        contents.dialect,
        tuple(field.name for field in contents.schema if contents.format == CSV),
    )
    return contents.compression, dialect.encoding, dialect.delimiter, dialect.skipped_rows, names


def _uris(table: Table) -> list[str]:
    """A wildcard also takes the files that will come, and an ending keeps markers such as _SUCCESS out."""
    endings = {"".join(_ENDING.findall(file.name)) for file in table.files}
    folder = "" if table.path == "." else f"{table.path}/"
    if (
        len(endings) == 1
        and table.files[0].path != table.path
        and (table.is_whole or (table.partitions and "#" not in table.key))
    ):
        # A wildcard crosses folders, so the first key keeps other tables' folders out.
        start = f"{table.partitions[0].name}=" if table.partitions and not table.is_whole else ""
        return [f"{BUCKET}/{folder}{start}*{endings.pop()}"]
    return [f"{BUCKET}/{file.path}" for file in table.files] if len(table.files) <= _MOST_URIS else []


def _literal(text: str) -> str:
    escaped = "".join(
        each if each.isprintable() else f"\\U{ord(each):08x}" for each in re.sub(r"(['\\])", r"\\\1", text)
    )
    return "'" + escaped.replace("\\U00000009", "\\t") + "'"


def _columns(schema: Schema, *, renames: bool = False) -> str:
    lines, taken = [], {field.name.lower() for field in schema}
    for field in schema:
        name = field.name
        if renames and not _COLUMN_NAME.fullmatch(name):
            taken.add(
                name := free_name(
                    [identifier(name.encode("ascii", "ignore").decode(), "column").lstrip("_") or "column"],
                    taken,
                )
            )
            name = f"_{name}" if name[0].isdigit() else name
        lines.append(f"  `{name}` {_type(field)}")
    return "(\n" + ",\n".join(lines) + "\n)"


def _type(field: Field) -> str:
    """Writes the type with every name in backticks, since some names are keywords."""
    members = ", ".join(f"`{each.name}` {_type(each)}" for each in field.fields)
    inner = f"STRUCT<{members}>" if field.fields else field.type
    return f"ARRAY<{inner}>" if field.sql_type.startswith("ARRAY") else inner


def options_of(table: Table) -> str:
    """The end of its statement, which is the same whatever name and schema a person gives it."""
    first = table.contents[0]
    options = {"format": _literal("NEWLINE_DELIMITED_JSON" if table.format == JSON else table.format.upper())}
    options["uris"] = f"[{', '.join(map(_literal, _uris(table)))}]"
    if table.partitions:
        options["hive_partition_uri_prefix"] = _literal(f"{BUCKET}/{table.path}".removesuffix("/."))
    if table.format == CSV:
        options |= {
            "field_delimiter": _literal(first.dialect.delimiter),
            "skip_leading_rows": str(first.dialect.skipped_rows),
            "allow_quoted_newlines": "true",
        }
        options |= {"quote": "''"} if first.dialect.quoting == NONE else {}
        options |= {"encoding": _literal(name)} if (name := _ENCODINGS[first.dialect.encoding]) else {}
    if table.format in (CSV, JSON) and first.compression == GZIP:
        options["compression"] = "'GZIP'"
    options |= {PARQUET: {"enable_list_inference": "true"}, AVRO: {"enable_logical_types": "true"}}.get(
        table.format, {}
    )
    if any(field.type == "BIGNUMERIC" for _, field in every_field(table.schema)):
        options["decimal_target_types"] = "['NUMERIC', 'BIGNUMERIC']"
    keys = f"WITH PARTITION COLUMNS {_columns(table.partitions)}\n" if table.partitions else ""
    return (
        f"{keys}OPTIONS (\n" + ",\n".join(f"  {name} = {value}" for name, value in options.items()) + "\n);"
    )


def statement(zone: str, name: str, kind: str, schema: Schema, options: str) -> str:
    """Files of the other formats describe themselves."""
    columns = f" {_columns(schema, renames=True)}" if kind in (CSV, JSON) else ""
    return f"CREATE EXTERNAL TABLE `PROJECT.{zone}.{name}`{columns}\n{options}"
