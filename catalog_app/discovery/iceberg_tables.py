"""The current version of an Iceberg table, found without a catalog."""

import re
from pathlib import Path

from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import StaticTable
from pyiceberg.transforms import IdentityTransform

from catalog_app.discovery.findings import ICEBERG, Unreadable
from catalog_app.discovery.table_formats import ICEBERG_METADATA, LOG_FOLDERS, Version, inside

_SCHEME = re.compile(r"^\w+:/+")


class _FilesInFolder(PyArrowFileIO):
    """Iceberg's paths are absolute. This finds them in the table's folder, wherever it was copied from."""

    def __init__(self, folder: Path, written_at: str) -> None:
        super().__init__()
        self._folder, self._written_at = folder, _SCHEME.sub("/", written_at).rstrip("/") + "/"

    def path_of(self, location: str) -> Path:
        return inside(self._folder, self._folder / _SCHEME.sub("/", location).removeprefix(self._written_at))

    def new_input(self, location: str) -> PyArrowFile:
        return PyArrowFile(location, str(self.path_of(location)), self.fs_by_scheme("file", None))


def _latest_metadata(folder: Path) -> tuple[int, Path]:
    numbered = [
        (int(number[1]), each)
        for each in (folder / LOG_FOLDERS[ICEBERG]).iterdir()
        if each.name.endswith(ICEBERG_METADATA) and (number := re.match(r"v?(\d+)[-.]", each.name))
    ]
    latest = max(numbered)
    if sum(number == latest[0] for number, _ in numbered) > 1:
        raise Unreadable(
            f"has two files of metadata for version {latest[0]}, and only its catalog knows which one counts",
            "Commit to it again, or remove its orphan files.",
        )
    return latest


def current_version(folder: Path) -> Version:
    folder = folder.resolve()
    number, path = _latest_metadata(folder)
    metadata = FromInputFile.table_metadata(_FilesInFolder(folder, str(folder)).new_input(str(path)))
    files = _FilesInFolder(folder, metadata.location)
    table = StaticTable(("files", folder.name), metadata, str(path), files, NoopCatalog("files"))
    current, schema = [task.file for task in table.scan().plan_files()], table.schema()
    for each in current:
        files.path_of(each.file_path).stat()
    keys = [each.source_id for each in table.spec().fields if isinstance(each.transform, IdentityTransform)]
    return Version(
        number,
        schema.as_arrow(),
        [each.name for each in schema.fields if each.field_id in keys],
        len(current),
        sum(each.file_size_in_bytes for each in current),
        sum(each.record_count for each in current),
        table.scan().to_arrow_batch_reader,
    )
