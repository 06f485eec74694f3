"""Where a unit lies, and what people have said about its files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from catalog_app.discovery.settings import Settings


@dataclass(frozen=True)
class Context:
    root: Path
    # The folder of the zone, which names start below, and what a table of the whole folder is called.
    zone_path: str
    zone_name: str
    settings: Settings = field(default_factory=Settings)
    is_curated: bool = False
    # By a unit's path: the encoding of those of its files that are not UTF-8, if none is set.
    known_encodings: Mapping[str, str] = field(default_factory=dict)
    # By a unit's path: lists of families whose files are one table. A file's own name keeps it apart.
    joins: Mapping[str, Sequence[Sequence[str]]] = field(default_factory=dict)
