"""The current version of a Delta Lake table."""

from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable

from catalog_app.discovery.table_formats import Version, inside


def current_version(folder: Path) -> Version:
    table = DeltaTable(folder.resolve().as_uri())
    files = pa.table(table.get_add_actions())
    for written in files["path"].to_pylist():
        # A path with a scheme is absolute, whatever the scheme.
        _, has_scheme, rest = written.partition(":/")
        inside(folder, Path("/", unquote(rest)) if has_scheme else folder / unquote(written)).stat()
    # Planning the read refuses a table with a feature that the library lacks.
    batches = table.scan()
    return Version(
        table.version(),
        pa.schema(table.schema().to_arrow()),
        table.metadata().partition_columns,
        len(files),
        sum(files["size_bytes"].to_pylist()),
        None if files["num_records"].null_count else sum(files["num_records"].to_pylist()),
        lambda: pa.RecordBatchReader.from_stream(batches),
    )
