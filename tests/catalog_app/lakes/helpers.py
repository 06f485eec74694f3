import json

import fastavro
import pyarrow as pa
from pyarrow import orc, parquet

from catalog_app.discovery import tables
from catalog_app.discovery.connections import connect
from catalog_app.discovery.settings import Settings, checked_settings
from catalog_app.discovery.units import discover_path
from tests.helpers import command

ROWS = {"id": [1, 2], "name": ["a", "b"]}


def write(root, files):
    """A file's content is text, bytes or, for Parquet, Avro and ORC, its columns."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif name.endswith(".avro"):
            types = {int: "long", str: "string"}
            fields = [{"name": key, "type": types[type(values[0])]} for key, values in content.items()]
            with path.open("wb") as file:
                fastavro.writer(
                    file, {"type": "record", "name": "Row", "fields": fields}, pa.table(content).to_pylist()
                )
        else:
            (orc if name.endswith(".orc") else parquet).write_table(pa.table(content), path)
    return root


def discovered(path, *options):
    return json.loads(command("discover", path, "--dry-run", "--json", *options))


def columns_of(table):
    return ", ".join(f"{each['name']} {each['type']}" for each in table["columns"])


def tables_in(found):
    return {each["name"]: columns_of(each) for each in found["tables"]}


def kinds_in(found):
    return [each["kind"] for each in found["actions"]]


def rows_in(path, **settings):
    """Those of the one table in a file or a folder, as DuckDB reads them."""
    [table] = discover_path(path, Settings.of(checked_settings(settings)))[0].tables
    with tables.opened(connect(), path.parent if path.is_file() else path, table) as rows:
        return rows.fetchall()
