"""The schemas of Parquet and ORC files, from their footers."""

import functools
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import types

from catalog_app.discovery import readings
from catalog_app.discovery.findings import ORC, PARQUET, Contents, Unreadable
from catalog_app.discovery.schema import NULLABLE, REPEATED, REQUIRED, STRUCT, Field, Schema, decimal_type

_SCALARS = [
    (types.is_boolean, "BOOL"),
    (types.is_integer, "INT64"),
    (types.is_floating, "FLOAT64"),
    (types.is_date, "DATE"),
    (types.is_time, "TIME"),
    (types.is_duration, "INT64"),
    (lambda kind: "binary" in str(kind), "BYTES"),
]
_BIGQUERY_CODECS = ("uncompressed", "snappy", "gzip", "zstd", "lzo", "lz4")
# PyArrow calls LZ4_RAW lz4, and has no name for the framing that Hadoop used before it.
LEGACY_LZ4 = "lz4 with Hadoop's framing"


def read_parquet(path: Path) -> Contents:
    import pyarrow.parquet as parquet

    try:
        with pa.OSFile(str(path)) as file:
            # A footer's own `schema` makes a reference cycle, which holds its memory until a collection.
            reader = parquet.ParquetReader()
            reader.open(file)
            footer, schema = reader.metadata, reader.schema_arrow
        has_rows = footer.num_row_groups and footer.num_columns
        codec = footer.row_group(0).column(0).compression.lower() if has_rows else ""
    except (pa.ArrowException, OSError, ValueError) as error:
        raise Unreadable("is no Parquet file, or is damaged or cut short") from error
    codec = LEGACY_LZ4 if codec == "unknown" else codec
    obstacles = (
        (f"BigQuery does not read Parquet that is compressed with {codec}.",)
        if codec not in ("", *_BIGQUERY_CODECS)
        else ()
    )
    columns, unsigned = _schema_of(schema.remove_metadata().serialize().to_pybytes())
    return Contents(
        PARQUET, columns, codec, obstacles=obstacles, unsigned=unsigned, row_count=footer.num_rows
    )


def read_orc(path: Path) -> Contents:
    from pyarrow import orc

    try:
        with pa.OSFile(str(path)) as file:
            reader = orc.ORCFile(file)
            schema, row_count = reader.schema, reader.nrows
    except (pa.ArrowException, OSError, ValueError) as error:
        raise Unreadable("is no ORC file, or is damaged or cut short") from error
    return Contents(ORC, _schema_of(schema.serialize().to_pybytes())[0], row_count=row_count)


@functools.lru_cache(maxsize=64)
def _schema_of(serialized: bytes) -> tuple[Schema, tuple[str, ...]]:
    """Also returns the names of the unsigned columns. The files of a table mostly have the same."""
    schema = pa.ipc.read_schema(pa.py_buffer(serialized))
    unsigned = tuple(each.name for each in schema if types.is_uint64(each.type))
    return tuple(field_of(each.name, each.type, each.nullable) for each in schema), unsigned


def field_of(name: str, kind: Any, nullable: bool, *, local_type: str = "TIMESTAMP") -> Field:
    """`local_type` is for a timestamp without a zone, which BigQuery takes for UTC except in Avro."""
    mode, inner = NULLABLE if nullable else REQUIRED, functools.partial(field_of, local_type=local_type)
    if types.is_timestamp(kind):
        return Field(name, "TIMESTAMP" if kind.tz else local_type, mode)
    if isinstance(kind, pa.BaseExtensionType):
        return inner(name, kind.storage_type, nullable)
    if types.is_dictionary(kind):
        return inner(name, kind.value_type, nullable)
    if types.is_map(kind):
        return Field(
            name, STRUCT, REPEATED, (inner("key", kind.key_type, False), inner("value", kind.item_type, True))
        )
    if hasattr(kind, "value_type"):
        return inner(name, kind.value_type, True).repeated()
    if types.is_struct(kind) or types.is_union(kind):
        return Field(name, STRUCT, mode, tuple(inner(each.name, each.type, each.nullable) for each in kind))
    if types.is_decimal(kind):
        return Field(name, decimal_type(kind.precision, kind.scale), mode)
    if types.is_null(kind):
        return Field.read_as(name, readings.EMPTY)
    return Field(name, next((each for fits, each in _SCALARS if fits(kind)), "STRING"), mode)


def copy_as_parquet(path: Path, target: Path, kind: str) -> None:
    """Rewrites a file that DuckDB cannot read: ORC, or Parquet in a compression that it lacks."""
    from pyarrow import orc, parquet

    if kind == ORC:
        reader = orc.ORCFile(path)
        schema, batches = reader.schema, map(reader.read_stripe, range(reader.nstripes))
    else:
        file = parquet.ParquetFile(path)
        schema, batches = file.schema_arrow, file.iter_batches()
    for column in (each for each in schema if "_union<" in str(each.type)):
        raise Unreadable(
            f"has the column {column.name[:300]}, whose union of types cannot be read",
            "Write the file again with one type for that column.",
        )
    with parquet.ParquetWriter(target, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
