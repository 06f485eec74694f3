"""Curated metadata as files. Apps register the kinds of document that they write and apply."""

import contextlib
import difflib
import hashlib
import re
import uuid
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from django.db import transaction

from portal.as_code.yaml_files import Located, as_yaml, read_documents
from portal.errors import PortalError
from portal.locks import Lock, hold_until_commit
from portal.spelling import nearest

Document = dict[str, Any]
_MARK = "# Written by `portal export`. Edit it, then run `portal apply`.\n"
_MOST_PROBLEMS_LISTED = 100


@dataclass(frozen=True)
class Difference:
    subject: str
    before: Document | None
    after: Document | None

    def lines(self) -> list[str]:
        before, after = (as_yaml(each).splitlines() if each else [] for each in (self.before, self.after))
        changed = list(difflib.unified_diff(before, after, lineterm="", n=2))[2:]
        return [f"{line[0]} {line[1:]}" for line in changed if not line.startswith("@@")]


@dataclass
class Outcome:
    batch: uuid.UUID = field(default_factory=uuid.uuid4)
    differences: list[Difference] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    # Steps that need what a later document may define. They run when all have been applied.
    later: list[tuple[Located, Callable[[Located, "Outcome"], None]]] = field(default_factory=list)

    def compare(self, subject: str, before: Document | None, after: Document | None) -> None:
        if before != after:
            self.differences.append(Difference(subject, before, after))

    @contextlib.contextmanager
    def collecting(self) -> Iterator[None]:
        """Notes a problem and goes on, so that one run finds them all."""
        try:
            yield
        except PortalError as error:
            self.problems += str(error).split("\n")


@dataclass(frozen=True)
class Kind:
    name: str
    # Kinds are applied in this order, so a file can use a type that another defines.
    order: int
    # Its file or folder in an export.
    place: str
    # Yields the parts of a file's path below that place, and its document.
    export: Callable[[], Iterator[tuple[list[str], Document]]]
    # Really applies it. A dry run is rolled back, so it finds every problem that a real one would.
    apply: Callable[[Located, Outcome], None]


_kinds: dict[str, Kind] = {}


def register_kind(kind: Kind) -> None:
    _kinds[kind.name] = kind


def check_keys(document: Any, parent: Located, key: str, known: Collection[str]) -> Located:
    """`document` is what `parent` has under `key`."""
    if not isinstance(document, Located):
        raise parent.error(f"{key} must be a mapping of {', '.join(known)}.", key)
    for name in document:
        if name not in known:
            raise document.error(f"{name} is not known here. {nearest(name, known)}", name)
    return document


def _file_name(part: str, taken: dict[str, str]) -> str:
    name = re.sub(r"[^\w-]", "_", part)[:100]
    # Names that differ only in case are one file on many machines.
    if name != part or taken.setdefault(name.lower(), part) != part:
        name += "-" + hashlib.sha256(part.encode()).hexdigest()[:6]
    return name


def _is_ours(path: Path) -> bool:
    with path.open(errors="replace") as file:
        return file.readline(200) == _MARK


def export_to(folder: Path) -> list[Path]:
    """Replaces what an earlier export wrote there, and touches nothing else."""
    files, taken = {}, dict[str, str]()
    for kind in _kinds.values():
        for parts, document in kind.export():
            path = folder.joinpath(kind.place, *(_file_name(part, taken) for part in parts)).with_suffix(
                ".yaml"
            )
            files[path] = _MARK + as_yaml({"kind": kind.name, **document})
    try:
        if foreign := [path for path in files if path.exists() and not _is_ours(path)]:
            raise PortalError(
                f"{foreign[0]} was not written by an export.", remedy="Move it, or name another folder."
            )
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        # Only in the kinds' own places, since another export may lie below this one.
        for place in (folder / kind.place for kind in _kinds.values()):
            for path in [place.with_suffix(".yaml"), *place.rglob("*.yaml")]:
                if path not in files and path.is_file() and _is_ours(path):
                    path.unlink()
    except OSError as error:
        raise PortalError(f"{error.filename} cannot be written: {error.strerror}.") from error
    return list(files)


def _files_in(path: Path) -> dict[Path, str]:
    if path.is_file():
        return {path: path.name}
    if not path.is_dir():
        raise PortalError(f"There is no file or folder {path}.")
    inside = sorted(
        each.relative_to(path) for each in path.rglob("*") if each.suffix.lower() in (".yaml", ".yml")
    )
    return {path / each: str(each) for each in inside if not any(part.startswith(".") for part in each.parts)}


def _attempt(step: Callable[[Located, Outcome], None], document: Located, outcome: Outcome) -> None:
    try:
        with transaction.atomic():
            step(document, outcome)
    except PortalError as error:
        located = error.message.startswith(f"{document.file}, line ")
        outcome.problems.append(str(error if located else document.error(str(error))))


def apply_files(path: Path, *, dry_run: bool) -> Outcome:
    """Whole, or not at all."""
    outcome, documents = Outcome(), []
    for file, shown_as in _files_in(path).items():
        try:
            documents += read_documents(file, shown_as)
        except PortalError as error:
            outcome.problems.append(str(error))
    if not documents and not outcome.problems and (path.is_file() or any(path.iterdir())):
        raise PortalError(f"{path} holds no YAML document.")
    for document in documents:
        if (name := str(document.get("kind") or "")) not in _kinds:
            outcome.problems.append(
                str(document.error(f"Its kind is {name or 'missing'}. {nearest(name, _kinds)}", "kind"))
            )
    with transaction.atomic():
        hold_until_commit(Lock.CATALOG)
        for kind in sorted(_kinds.values(), key=lambda each: each.order):
            for document in (each for each in documents if each.get("kind") == kind.name):
                _attempt(kind.apply, document, outcome)
        for document, step in [] if outcome.problems else outcome.later:
            _attempt(step, document, outcome)
        transaction.set_rollback(dry_run or bool(outcome.problems))
    if len(outcome.problems) > _MOST_PROBLEMS_LISTED:
        outcome.problems[_MOST_PROBLEMS_LISTED:] = [
            f"And {len(outcome.problems) - _MOST_PROBLEMS_LISTED:,} more."
        ]
    return outcome
