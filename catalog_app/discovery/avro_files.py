"""The schema of an Avro file, from its header, and its rows as Parquet, which DuckDB reads."""

import io
import itertools
from pathlib import Path
from typing import Any

import fastavro
import pyarrow as pa

from catalog_app.discovery import arrow_files
from catalog_app.discovery.findings import AVRO, Contents, Unreadable
from catalog_app.discovery.schema import DEEPEST

_LARGEST_HEADER = 1_000_000
_ROWS_AT_ONCE = 20_000
_PRIMITIVES = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int64(),
    "long": pa.int64(),
    "float": pa.float64(),
    "double": pa.float64(),
    "bytes": pa.binary(),
    "fixed": pa.binary(),
    "string": pa.string(),
    "enum": pa.string(),
}
_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"}
_BIGQUERY_CODECS = ("null", "snappy", "deflate", "zstandard")
# A duration stays its 12 bytes, as in BigQuery. fastavro would count each of its months as 30 days.
fastavro.read.LOGICAL_READERS.pop("fixed-duration", None)


class _Translation:
    """Translates an Avro schema into an Arrow schema."""

    def __init__(self) -> None:
        self._named: dict[str, Any] = {}
        self.obstacles: set[str] = set()

    def field(self, name: str, avro: Any, depth: int = 0) -> pa.Field:
        if depth > DEEPEST:
            raise Unreadable(f"has a schema that contains itself, or is nested over {DEEPEST} deep")
        options = [each for each in (avro if isinstance(avro, list) else [avro]) if each != "null"]
        nullable = isinstance(avro, list) or not options
        if len(options) > 1:
            # Which of its types a value has is lost in reading, unless they are all numbers.
            is_number = all(each in ("int", "long", "float", "double") for each in options)
            return pa.field(
                name,
                (pa.float64() if {"float", "double"} & {*options} else pa.int64())
                if is_number
                else pa.string(),
            )
        return pa.field(name, self._type(options[0] if options else "null", depth), nullable)

    def _type(self, avro: Any, depth: int) -> pa.DataType:
        avro = self._named.get(avro, {"type": avro}) if isinstance(avro, str) else avro
        kind, logical = avro["type"], avro.get("logicalType", "")
        if "name" in avro:
            self._named[avro["name"]] = avro
        if kind == "record":
            return pa.struct([self.field(each["name"], each["type"], depth + 1) for each in avro["fields"]])
        if kind == "array":
            item = self.field("element", avro["items"], depth + 1)
            if pa.types.is_list(item.type):
                self.obstacles.add("BigQuery does not read an array of arrays in Avro.")
            return pa.list_(item)
        if kind == "map":
            return pa.map_(pa.string(), self.field("value", avro["values"], depth + 1))
        if logical == "decimal" and avro["precision"] <= 76:
            return (pa.decimal128 if avro["precision"] <= 38 else pa.decimal256)(
                avro["precision"], avro.get("scale", 0)
            )
        if "timestamp-" in logical and (unit := _UNITS.get(logical.rpartition("-")[2])):
            return pa.timestamp(unit, None if logical.startswith("local") else "UTC")
        return {"date": pa.date32(), "time-millis": pa.time64("us"), "time-micros": pa.time64("us")}.get(
            logical
        ) or _PRIMITIVES[kind]


def _arrow_schema(reader: Any, translation: _Translation) -> pa.Schema:
    top = translation.field("value", fastavro.parse_schema(reader.writer_schema))
    return pa.schema(top.type if pa.types.is_struct(top.type) else [top])


def read_avro(path: Path) -> Contents:
    translation = _Translation()
    with path.open("rb") as file:
        # A damaged header may claim any length, so the reader gets no more than a header can have.
        start = file.read(_LARGEST_HEADER)
    try:
        reader = fastavro.reader(io.BytesIO(start))
        arrow = _arrow_schema(reader, translation)
    except Unreadable:
        raise
    except Exception as error:  # fastavro passes on whatever a damaged header causes
        raise Unreadable("is no Avro file, or is damaged or cut short") from error
    if reader.codec not in _BIGQUERY_CODECS:
        translation.obstacles.add(f"BigQuery does not read Avro that is compressed with {reader.codec[:40]}.")
    schema = tuple(
        arrow_files.field_of(each.name, each.type, each.nullable, local_type="DATETIME") for each in arrow
    )
    return Contents(AVRO, schema, reader.codec, obstacles=tuple(sorted(translation.obstacles)))


def copy_as_parquet(path: Path, target: Path) -> None:
    import pyarrow.parquet as parquet

    with path.open("rb") as file:
        reader = fastavro.reader(file)
        schema, is_record = _arrow_schema(reader, _Translation()), _is_record(reader)
        whole = pa.struct(schema)
        with parquet.ParquetWriter(target, schema) as writer:
            while rows := list(itertools.islice(reader, _ROWS_AT_ONCE)):
                rows = rows if is_record else [{"value": each} for each in rows]
                try:
                    table = pa.Table.from_pylist(rows, schema)
                except (pa.ArrowTypeError, pa.ArrowInvalid):
                    table = pa.Table.from_pylist([_fitted(each, whole) for each in rows], schema)
                writer.write_table(table)


def _is_record(reader: Any) -> bool:
    return isinstance(reader.writer_schema, dict) and reader.writer_schema["type"] == "record"


def _fitted(value: Any, kind: pa.DataType) -> Any:
    """UUIDs, and the values of unions of several types, as text."""
    if value is None:
        return None
    if pa.types.is_struct(kind):
        return {each.name: _fitted(value.get(each.name), each.type) for each in kind}
    if pa.types.is_map(kind):
        return [(key, _fitted(each, kind.item_type)) for key, each in value.items()]
    if pa.types.is_list(kind):
        return [_fitted(each, kind.value_type) for each in value]
    return str(value) if pa.types.is_string(kind) else value
