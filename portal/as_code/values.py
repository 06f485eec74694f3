"""Reading the values of a document, with the line of each mistake."""

import contextlib
from collections.abc import Iterator
from typing import Any

from portal.errors import InvalidFields, PortalError
from portal.files.yaml_files import Located, LocatedError


def text_at(document: Located, key: str) -> str:
    value = document.get(key)
    if isinstance(value, list | dict):
        raise document.error(f"{key} must be text.", key)
    return "".join(value or "")


def texts_at(document: Located, key: str) -> list[str]:
    """One text stands for a list of one."""
    value = document.get(key) or []
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise document.error(f"{key} must be a list of texts.", key)
    return ["".join(item) for item in items]


def mapping_at(document: Located, key: str) -> Located:
    value = document.get(key)
    if value is None:
        return Located(document.file, document.lines.get(key, document.line))
    if not isinstance(value, Located):
        raise document.error(f"{key} must be a mapping.", key)
    return value


def without_blanks(document: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in document.items() if value}


@contextlib.contextmanager
def located(document: Located, key: str = "") -> Iterator[None]:
    """Gives a service's complaint the line of the field that it names, or else that of `key`."""
    try:
        yield
    except InvalidFields as error:
        inner = document.get(key) if key else document
        told = [_at(inner, path) or document.error("", key) for path in error.problems]
        raise LocatedError(
            "\n".join(
                f"{place.message}{path}: {cause}"
                for place, (path, cause) in zip(told, error.problems.items(), strict=True)
            )
        ) from error
    except LocatedError:
        raise
    except PortalError as error:
        raise document.error(str(error), key) from None


def _at(value: Any, path: str) -> PortalError | None:
    place = None
    for step in path.split("."):
        if isinstance(value, Located) and step in value:
            place, value = value.error("", step), value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
    return place
