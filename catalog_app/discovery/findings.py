"""What discovery finds. Paths are relative to the folder that was given, with slashes."""

import functools
from dataclasses import dataclass, field
from typing import NamedTuple

from catalog_app.discovery.readings import is_ambiguous
from catalog_app.discovery.schema import Schema

PARQUET, AVRO, ORC, CSV, JSON = "parquet", "avro", "orc", "csv", "json"
XLSX = "xlsx"
# A table in one of these is a folder, whose log says which files count.
DELTA, ICEBERG, HUDI = TABLE_FORMATS = ("delta", "iceberg", "hudi")
CURATED_FORMATS = (PARQUET, AVRO, ORC, *TABLE_FORMATS)
INVALID_FORMAT, INCOMPATIBLE_SCHEMA, INVALID_PARTITION = (
    "invalid_data_format",
    "incompatible_schema",
    "invalid_partition",
)
MISSING_DATA, MISSING_RESOURCE, UNAUTHORIZED = "missing_data", "missing_resource", "unauthorized_resource"
JOINED_FILES = "joined_files"


class Unreadable(Exception):
    """A file cannot be read. The message ends the sentence "The file ...", and quotes no cell."""

    def __init__(self, cause: str, remedy: str = "Write it again, remove it, or exclude it.") -> None:
        super().__init__(cause)
        self.remedy = remedy


class File(NamedTuple):
    path: str
    size: int
    modified_ns: int
    # Keys and values. A folder that is only a number or a date has no key.
    partitions: tuple[tuple[str, str], ...] = ()
    # A workbook with several tables is listed once for each, with the title of its sheet.
    sheet: str = ""
    row_count: int | None = None

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def label(self) -> str:
        return f"{self.path} (sheet {self.sheet})" if self.sheet else self.path


@dataclass(frozen=True)
class Dialect:
    """How a text file is written."""

    encoding: str = "utf-8"
    delimiter: str = ""
    # Rows above the data, and whether the last of them has the names.
    skipped_rows: int = 0
    has_header: bool = False
    # By column, where its numbers are not plain.
    number_styles: tuple[tuple[int, str], ...] = ()
    # DuckDB can read it as it is.
    is_plain: bool = True
    # The row under the header has units, and the last row may be a total.
    has_units: bool = False
    may_have_total: bool = False
    # The text is a JSON array, or is made from the sheet of a workbook.
    is_array: bool = False
    is_sheet: bool = False
    # It is empty unless it was stated, or the file has no other reading.
    quoting: str = ""
    # By column, how many decimal places the sample's numbers have. With 0, each has no more than it needs.
    decimal_places: tuple[tuple[int, int], ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Contents:
    """What a file's footer, header or first rows say. Most files of a table share one."""

    format: str
    schema: Schema
    compression: str = ""
    dialect: Dialect = Dialect()
    # Why BigQuery cannot read it.
    obstacles: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    # The columns of unsigned 64-bit numbers, which may be too large for an INT64.
    unsigned: tuple[str, ...] = ()
    # Of the one file that it was read from, if its footer tells.
    row_count: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Action:
    kind: str
    path: str
    message: str
    remedy: str


@dataclass
class Found:
    # The same from run to run.
    key: str
    path: str
    # Names for it, best first.
    names: list[str]
    format: str
    files: list[File]

    @property
    def file_count(self) -> int:
        return len(self.files)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def row_count(self) -> int | None:
        """Is None unless the files' footers or their log tell it."""
        counts = [file.row_count for file in self.files if file.row_count is not None]
        return sum(counts) if len(counts) == len(self.files) else None

    @property
    def modified_ns(self) -> int:
        return max(file.modified_ns for file in self.files)


@dataclass
class Fileset(Found):
    """Its format is a media type."""


@dataclass
class Table(Found):
    # Of each file.
    contents: list[Contents]
    schema: Schema
    partitions: Schema
    # It has every file in its folder.
    is_whole: bool = True
    # The names of its files without their numbers and dates. There are several if it was joined.
    families: tuple[str, ...] = ()
    # Why files that seem to belong to it are no part of it. A scan must not pass over them.
    omissions: list[Action] = field(default_factory=list)
    # In a table format, `files` has only the folder, and this many files are current.
    current_files: int | None = None

    @property
    def file_count(self) -> int:
        return len(self.files) if self.current_files is None else self.current_files

    @property
    def notes(self) -> list[str]:
        ambiguous = [
            f"The dates in {each.name} could have the day or the month first, "
            "so they stay text. Set the date order."
            for each in self.schema
            if is_ambiguous(each.readings)
        ]
        own = {field.name.casefold() for each in self.kinds for field in each.schema}
        covered = [
            f"The files' own column {each.name} is not read, since the partition key has its name."
            for each in self.partitions
            if each.name.casefold() in own and self.format not in TABLE_FORMATS
        ]
        return ambiguous + covered + sorted({note for each in self.kinds for note in each.notes})

    @functools.cached_property
    def kinds(self) -> list[Contents]:
        """Returns the distinct contents.

        Equal ones are one object, which spares hashing a schema for each file.
        """
        return list({id(each): each for each in self.contents}.values())


@dataclass
class Findings:
    tables: list[Table] = field(default_factory=list)
    filesets: list[Fileset] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    unread_files: set[str] = field(default_factory=set)
    # The system refused to open some of those, as for their permissions.
    was_refused: bool = False
