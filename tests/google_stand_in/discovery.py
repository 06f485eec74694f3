"""Holds the stand-in's requests and replies to Google's discovery documents."""

import functools
import json
import re
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote

_APIS = ("dataplex.v1", "bigquery.v2", "datalineage.v1", "pubsub.v1", "cloudresourcemanager.v3")
_TYPES = {
    "string": str,
    "boolean": bool,
    "integer": int,
    "number": int | float,
    "array": list,
    "object": dict,
}
# BigQuery's client adds this to jobs.get, where the document has it only for jobs.list.
_SENT_BY_GOOGLES_CLIENTS = ("projection",)


@functools.cache
def _documents():
    # Importing the package would load an HTTP library that nothing here uses.
    folder = Path(find_spec("googleapiclient").origin).parent / "discovery_cache/documents"
    return [json.loads((folder / f"{name}.json").read_text()) for name in _APIS]


def _methods_in(holder):
    yield from holder.get("methods", {}).values()
    for resource in holder.get("resources", {}).values():
        yield from _methods_in(resource)


def _pattern_of(document, method):
    def part(found):
        inner = method["parameters"][found[1]].get("pattern", "^[^/]+$")
        return f"(?:{inner[1:-1].replace('[^/]+', '[^/]+?')})"

    return re.compile("/" + document["servicePath"] + re.sub(r"\{\+?(\w+)\}", part, method["path"]))


@functools.cache
def _methods():
    """Those with a verb after a colon come first, since a name's pattern would swallow the verb."""
    found = [
        (_pattern_of(each, method), each, method) for each in _documents() for method in _methods_in(each)
    ]
    return sorted(found, key=lambda each: ":" not in each[2]["path"])


@functools.lru_cache(maxsize=4096)
def _method_for(verb, path):
    for pattern, document, method in _methods():
        if method["httpMethod"] == verb and pattern.fullmatch(unquote(path)):
            return document, method
    raise AssertionError(f"Google has no method {verb} {path}.")


def check_call(verb, path, query, body, reply):
    """Raises AssertionError, with the place of the first misfit."""
    document, method = _method_for(verb, path)
    unknown = query.keys() - {
        "$alt",
        *_SENT_BY_GOOGLES_CLIENTS,
        *document["parameters"],
        *method.get("parameters", {}),
    }
    assert not unknown, f"{method['id']} takes no {unknown}."
    _check(body, method.get("request", {"type": "object"}), document["schemas"], f"{method['id']} request")
    is_a_stream = method["id"].endswith("Streaming")
    for each in reply if is_a_stream else [reply]:
        _check(each, method.get("response", {"type": "object"}), document["schemas"], f"{method['id']} reply")


def _check(value, schema, schemas, place):
    schema = schemas[schema["$ref"]] if "$ref" in schema else schema
    if value is None or schema["type"] == "any":
        return
    # An enum or a long number has two spellings, and a number that is not finite is text.
    if type(value) is int and ("enum" in schema or "int" in schema.get("format", "")):
        return
    if schema["type"] == "number" and value in ("NaN", "Infinity", "-Infinity"):
        return
    assert isinstance(value, _TYPES[schema["type"]]), f"{place} is no {schema['type']}: {value!r}"
    assert value in schema.get("enum", [value]), f"{place} cannot be {value!r}."
    if isinstance(value, list):
        for item in value:
            _check(item, schema["items"], schemas, f"{place}[]")
    for name, member in value.items() if isinstance(value, dict) else ():
        inner = schema.get("properties", {}).get(name) or schema.get("additionalProperties")
        assert inner, f"{place} has no field {name}."
        _check(member, inner, schemas, f"{place}.{name}")
