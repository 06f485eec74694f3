"""The functions of GoogleSQL that DuckDB has no means for. They run in Python, a row at a time."""

import contextlib
import functools
import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

import duckdb

_PREFIX = "googlesql_"
_functions: dict[str, tuple[Callable[..., Any], list[str], str]] = {}
_HOST = re.compile(r"(?:(?:[a-zA-Z][a-zA-Z0-9+.-]*:)?//)?(?:[^@/?#]*@)?(\[[^\]/?#]*\]|[^:/?#]*)")
_JSON_TOKEN = re.compile(
    r'\s*("(?:[^"\\]|\\.)*"|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null|.|$)'
)


def _sql_function(*takes: str, gives: str = "VARCHAR") -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        _functions[_PREFIX + function.__name__] = function, list(takes), gives
        return function

    return register


def define_for(sql: str, connection: duckdb.DuckDBPyConnection, defined: set[str]) -> None:
    """Defines the functions that the SQL calls. Most SQL calls none, and is spared the import of NumPy."""
    for name in (_functions.keys() & re.findall(rf"{_PREFIX}\w+", sql)) - defined:
        function, takes, gives = _functions[name]
        connection.create_function(name, _keeping_null(function), takes, gives, null_handling="special")  # type: ignore[call-overload]
        defined.add(name)


def _keeping_null(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(function)(lambda *values: None if None in values else function(*values))


@_sql_function("BLOB", gives="BIGINT")
def farm_fingerprint(value: bytes) -> int:
    import farmhash

    return int.from_bytes(farmhash.Fingerprint64(value).to_bytes(8), signed=True)


@_sql_function("VARCHAR", "VARCHAR", gives="BIGINT")
def edit_distance(one: str, other: str) -> int:
    from rapidfuzz.distance import Levenshtein

    return Levenshtein.distance(one, other)


@_sql_function("VARCHAR", "VARCHAR", "BOOLEAN")
def normalize(text: str, form: Any, folds_case: bool) -> str:
    text = unicodedata.normalize(form, text)
    return text.casefold() if folds_case else text


@_sql_function("VARCHAR")
def host(url: str) -> str | None:
    match = _HOST.match(url.strip())
    return (match and match[1]) or None


@functools.cache
def _public_suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(accept_unknown=False, only_icann=True)


def _end_of_host(url: str, labels_before_suffix: int) -> str | None:
    """The end is given as it was written, with its capitals and a last dot."""
    name = host(url) or ""
    if not (suffix := _public_suffixes().publicsuffix(name.lstrip("."))):
        return None
    labels, wanted = (
        name.lstrip(".").split("."),
        suffix.count(".") + 1 + labels_before_suffix + name.endswith("."),
    )
    return ".".join(labels[-wanted:]) if wanted <= len(labels) else None


@_sql_function("VARCHAR")
def public_suffix(url: str) -> str | None:
    return _end_of_host(url, 0)


@_sql_function("VARCHAR")
def reg_domain(url: str) -> str | None:
    return _end_of_host(url, 1)


def _json_tokens(text: str) -> Iterator[tuple[list[str | int], str]]:
    """Yields each token with the path of the value that it is part of, and stops at the first fault."""
    path: list[Any] = []
    expected = "value"
    for match in _JSON_TOKEN.finditer(text):
        token = match[1]
        closer = "" if not path else "]" if isinstance(path[-1], int) else "}"
        if token and token == closer and expected in ("comma", "first"):
            path.pop()
            yield path, token
            expected = "comma"
            continue
        if expected == "first":
            expected = "value" if closer == "]" else "key"
        if expected == "value" and token in ("[", "{"):
            yield path, token
            path.append(0 if token == "[" else "")
            expected = "first"
        elif expected == "value" and (len(token) > 1 or token.isdigit()):
            yield (
                path,
                json.dumps(json.loads(token, strict=False), ensure_ascii=False) if token[0] == '"' else token,
            )
            expected = "comma"
        elif expected == "key" and len(token) > 1 and token[0] == '"':
            yield path[:-1], token
            path[-1], expected = json.loads(token, strict=False), "colon"
        elif (expected, token) == ("colon", ":") or ((expected, token) == ("comma", ",") and closer):
            yield path[:-1], token
            expected = "key" if (token, closer) == (",", "}") else "value"
            if closer == "]":
                path[-1] += 1
        else:
            return


def _json_value_at(text: str, path: list[str | int]) -> list[str] | None:
    """Returns the tokens of the first whole value at the path."""
    tokens: list[str] = []
    depth = 0
    with contextlib.suppress(json.JSONDecodeError):
        for place, token in _json_tokens(text):
            if tokens or place == path:
                tokens.append(token)
                depth += (token in ("[", "{")) - (token in ("]", "}"))
                if not depth:
                    return tokens
    return None


@_sql_function("VARCHAR", "VARCHAR")
def json_member(text: str, path: str) -> str | None:
    """BigQuery keeps a number as it is spelt, and reads JSON text only as far as the member."""
    tokens = _json_value_at(text, json.loads(path))
    return "".join(tokens) if tokens else None


@_sql_function("VARCHAR", "VARCHAR", gives="VARCHAR[]")
def json_elements(text: str, path: str) -> list[str] | None:
    array = json_member(text, path) or ""
    if not array.startswith("["):
        return None
    elements: dict[str | int, str] = {}
    for place, token in _json_tokens(array):
        if place:
            elements[place[0]] = elements.get(place[0], "") + token
    return list(elements.values())
