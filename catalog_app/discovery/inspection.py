"""What one file holds, from its footer, its header or a sample."""

import codecs
import mimetypes
from dataclasses import replace
from pathlib import Path

from catalog_app.discovery.csv_files import read_csv
from catalog_app.discovery.findings import AVRO, CSV, JSON, ORC, PARQUET, Contents, Unreadable
from catalog_app.discovery.json_arrays import STARTS_AN_ARRAY, lines_of_array
from catalog_app.discovery.json_files import read_json
from catalog_app.discovery.schema import DEEPEST, MOST_COLUMNS, Schema, every_field
from catalog_app.discovery.settings import Settings
from catalog_app.discovery.text_files import (
    compression_of,
    encoding_at,
    open_text,
    sample_of,
    sample_of_lines,
)
from catalog_app.discovery.walk import stem_and_format

LARGE_SAMPLE, SMALL_SAMPLE = 1_000_000, 32_000
_START_OF_AN_ARRAY = 2000
_SIGNATURES = {b"PAR1": PARQUET, b"Obj\x01": AVRO}
# Python's own table, so that a type is the same on every machine.
_MEDIA_TYPES = mimetypes.MimeTypes().types_map[True] | {
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".webp": "image/webp",
    ".md": "text/markdown",
    ".log": "text/plain",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
    ".gz": "application/gzip",
    ".sql": "application/sql",
}


def media_type_of(name: str) -> str:
    return _MEDIA_TYPES.get(Path(name).suffix.lower(), "application/octet-stream")


def contents_of(path: Path, settings: Settings, sample_size: int) -> Contents | None:
    """Reads a file's schema, or returns None if it is no table. Raises Unreadable and OSError."""
    named = stem_and_format(path.name)[1]
    if named is None and "." in path.name:
        return None
    with path.open("rb", buffering=0) as file:
        start = file.read(16)
    if not start and named:
        raise Unreadable("is empty")
    # Hive gives its files no ending. A CSV header may well start with ORC.
    kind = _SIGNATURES.get(start[:4]) if named != CSV or b"," not in start else None
    kind = kind or named or (ORC if start.startswith(b"ORC") else None)
    if kind in (CSV, JSON):
        return _text_contents(path, start, kind, settings, sample_size)
    # They take a moment to import, which a folder of text files is spared.
    if kind == AVRO:
        from catalog_app.discovery import avro_files

        return avro_files.read_avro(path)
    from catalog_app.discovery import arrow_files

    readers = {PARQUET: arrow_files.read_parquet, ORC: arrow_files.read_orc}
    return readers[kind](path) if kind else None


def _text_contents(path: Path, start: bytes, kind: str, settings: Settings, size: int) -> Contents | None:
    if kind == CSV:
        return read_csv(sample_of(path, start, size, settings.encoding), settings)
    compression = compression_of(start)
    # JSON Lines nearly always starts with a brace, which spares a second look.
    if not start.startswith(b"{"):
        encoding = encoding_at(path, compression, settings.encoding)
        with open_text(path, compression, encoding) as text:
            is_array = STARTS_AN_ARRAY.match(text.read(_START_OF_AN_ARRAY))
        if is_array:
            with open_text(path, compression, encoding) as text:
                sample = sample_of_lines(lines_of_array(text), size, encoding, compression)
            found = read_json(sample, settings, must_be_lines=True, has_mark=False)
            assert found is not None
            obstacles = ("It is one JSON array, and BigQuery needs an object on each line.",)
            return replace(found, dialect=replace(found.dialect, is_array=True), obstacles=obstacles)
    is_lines = ".json" not in map(str.lower, path.suffixes)
    sample = sample_of(path, start, size, settings.encoding)
    return read_json(sample, settings, must_be_lines=is_lines, has_mark=start.startswith(codecs.BOM_UTF8))


def check_columns(contents: Contents) -> None:
    paths = [path.casefold() for path, _ in every_field(contents.schema)]
    if not 0 < len(paths) <= MOST_COLUMNS:
        raise Unreadable(f"has no columns, or over {MOST_COLUMNS:,}")
    if len({each.name.casefold() for each in contents.schema}) < len(contents.schema):
        raise Unreadable("has two columns of one name")
    if any("\x00" in path or len(path) > 2000 for path in paths):
        raise Unreadable("has a column whose name cannot be stored")
    if _depth(contents.schema) > DEEPEST // 2:
        raise Unreadable(f"has columns that are nested over {DEEPEST // 2} deep")


def _depth(schema: Schema) -> int:
    return max((1 + _depth(field.fields) for field in schema), default=0)
