"""Dataplex's mapping from a dataset's namespace and name to a fully qualified name."""

from lineage_app.graph.names import canonical, dataset_folder, fqn_of_object, fqn_of_table, joined

_SYSTEMS = {"postgres": "postgresql"}
# Their names are paths or topics, in which a dot divides nothing.
_OF_OBJECTS = (
    "gs",
    "s3",
    "s3a",
    "s3n",
    "hdfs",
    "abfs",
    "abfss",
    "wasb",
    "wasbs",
    "dbfs",
    "kafka",
    "sftp",
    "ftp",
)


def fqn_of_dataset(namespace: str, name: str) -> str:
    """Canonical, so empty for a temporary table."""
    return canonical(written_fqn(namespace, name))


def written_fqn(namespace: str, name: str) -> str:
    scheme, _, rest = namespace.partition(":")
    scheme = scheme.lower()
    place, _, folder = rest[2:].partition("/") if rest.startswith("//") else ("", "", rest)
    path = "/".join(filter(None, [folder.strip("/"), name.strip("/")]))
    if scheme == "bigquery":
        return fqn_of_table(name) or joined("bigquery", *name.split("."))
    if scheme == "file":
        return joined("filesystem", place or "localhost", dataset_folder(path))
    if scheme == "pubsub" and name.count(":") == 2:
        kind, project, topic = name.split(":")
        return joined(f"pubsub:{kind}", project, topic)
    if namespace == "custom":
        return f"custom:{name}"
    if not place:
        return f"custom:{namespace}:{name}"
    if scheme in _OF_OBJECTS:
        return fqn_of_object(scheme, place, path)
    return joined(_SYSTEMS.get(scheme, scheme), place, folder.strip("/"), *name.split("."))
