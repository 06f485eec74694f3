"""Curated metadata as files. Apps register the kinds of document that they write and apply."""

import contextlib
import copy
import difflib
import hashlib
import re
import uuid
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from django.db import transaction

from portal import progress
from portal.db.locks import is_previewing, lock_catalog, previewing
from portal.errors import PortalError
from portal.files.text import UTF8
from portal.files.yaml_files import Located, LocatedError, as_yaml, read_documents
from portal.google.errors import GoogleRefusal
from portal.typos import nearest

Document = dict[str, Any]
_MARK = "# Written by `portal export`. Edit it, then run `portal apply`.\n"
_MOST_PROBLEMS_LISTED = 100
MOST_IN_ONE_TRANSACTION = 400
_MOST_CHECKS = 30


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
    # Whether to replace what has been changed elsewhere since the last `apply`.
    overwrite: bool = False
    # Whether each step commits by itself.
    goes_in_turns: bool = False
    # From what was last applied to what is there now.
    drift: list[Difference] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # By the id of a document, the step that its kind's `prepare` has left for it.
    prepared: dict[int, Callable[["Outcome"], None]] = field(default_factory=dict)
    # The parts of documents in which the rehearsal found nothing to do, as their kind names them.
    unchanged: set[Hashable] = field(default_factory=set)
    # The things that it has changed so far, likewise.
    changed: set[Hashable] = field(default_factory=set)
    # For a dry run: steps that ask Google whether it would take a change.
    checks: list[tuple[Located, Callable[[], None]]] = field(default_factory=list)
    # Steps that reach another system, and what they could not do. The portal's own changes stand.
    after_commit: list[Callable[[], None]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def copy(self) -> "Outcome":
        return Outcome(**{name: copy.copy(value) for name, value in vars(self).items()})

    def compare(self, subject: str, before: Document | None, after: Document | None) -> None:
        if before != after:
            self.differences.append(Difference(subject, before, after))

    @contextlib.contextmanager
    def collecting(self, document: Located | None = None) -> Iterator[None]:
        """Notes a problem and goes on, so that one run finds them all."""
        try:
            yield
        except PortalError as error:
            is_located = document is None or isinstance(error, LocatedError)
            self.problems += str(document.error(str(error)) if document and not is_located else error).split(
                "\n"
            )


@dataclass(frozen=True)
class Kind:
    name: str
    # Kinds are applied in this order, so a file can use a type that another defines.
    order: int
    # Its file or folder in an export.
    place: str
    # Yields the parts of a file's path below that place, and its document.
    export: Callable[[], Iterator[tuple[list[str], Document]]]
    # It runs twice: in a rehearsal that is rolled back, which is all of a dry run, and then for good.
    apply: Callable[[Located, Outcome], None] = lambda document, outcome: None
    # Whether a document that names no kind is of this one.
    recognises: Callable[[Located], bool] = lambda document: False
    # Gets all its documents before the transaction starts, for what is slow.
    prepare: Callable[[list[Located], Outcome], None] = lambda documents, outcome: None
    # For a kind with many small things. It gets all its documents, and splits them into transactions itself.
    apply_together: Callable[[list[Located], Outcome], None] | None = None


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
    files, taken = dict[Path, str](), dict[str, str]()
    for kind in _kinds.values():
        for parts, document in kind.export():
            path = folder.joinpath(kind.place, *(_file_name(part, taken) for part in parts)).with_suffix(
                ".yaml"
            )
            progress.report(f"Exporting {kind.name}: {len(files):,} files")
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
        each.relative_to(path)
        for each in path.rglob("*")
        if each.suffix.lower() in (".yaml", ".yml", ".json")
    )
    return {path / each: str(each) for each in inside if not any(part.startswith(".") for part in each.parts)}


def _attempt(step: Callable[[Located, Outcome], None], document: Located, outcome: Outcome) -> None:
    with outcome.collecting(document), transaction.atomic():
        lock_catalog()
        step(document, outcome)


def _kind_of(document: Located) -> str:
    recognised = (kind.name for kind in _kinds.values() if kind.recognises(document))
    return str(document.get("kind") or next(recognised, ""))


def _documents_in(path: Path, encoding: str, outcome: Outcome) -> list[Located]:
    documents = []
    for file, shown_as in _files_in(path).items():
        # A folder may hold other tools' JSON.
        may_be_foreign = file != path and file.suffix.lower() == ".json"
        try:
            found = read_documents(file, shown_as, encoding)
        except PortalError as error:
            (outcome.warnings if may_be_foreign else outcome.problems).append(
                f"{error} It is passed over." if may_be_foreign else str(error)
            )
        else:
            documents += [each for each in found if not may_be_foreign or _kind_of(each) in _kinds]
    return documents


def apply_files(path: Path, *, dry_run: bool, overwrite: bool = False, encoding: str = UTF8) -> Outcome:
    """Rehearses all documents without a lock, and applies them only if none has a mistake."""
    read = Outcome(overwrite=overwrite)
    documents = _documents_in(path, encoding, read)
    if not documents and not read.problems and (path.is_file() or any(path.iterdir())):
        raise PortalError(f"{path} holds no YAML document.")
    for document in documents:
        if (name := _kind_of(document)) not in _kinds:
            read.problems.append(
                str(document.error(f"Its kind is {name or 'missing'}. {nearest(name, _kinds)}", "kind"))
            )
    by_kind = {
        kind: own
        for kind in sorted(_kinds.values(), key=lambda each: each.order)
        if (own := [each for each in documents if _kind_of(each) == kind.name])
    }
    for kind, own in by_kind.items():
        kind.prepare(own, read)
    outcome = read.copy()
    with transaction.atomic(), previewing():
        _apply_all(by_kind, outcome)
        transaction.set_rollback(True)
    if dry_run and not outcome.problems:
        _ask_google(outcome)
    elif not outcome.problems:
        outcome = _apply_for_good(by_kind, read, outcome)
    if len(outcome.problems) > _MOST_PROBLEMS_LISTED:
        outcome.problems[_MOST_PROBLEMS_LISTED:] = [
            f"And {len(outcome.problems) - _MOST_PROBLEMS_LISTED:,} more."
        ]
    return outcome


def _ask_google(outcome: Outcome) -> None:
    """A dry run may have fewer rights than the real one, so only a fault in a document is a mistake."""
    for number, (document, check) in enumerate(outcome.checks):
        if number == _MOST_CHECKS:
            outcome.warnings.append(
                f"Dataplex checked only the first {_MOST_CHECKS} changes, to spare its quota."
            )
            return
        try:
            check()
        except PortalError as error:
            is_at_fault = isinstance(error, GoogleRefusal) and error.status == 400
            text = f"Dataplex {'would not take' if is_at_fault else 'could not check'} this. {error}"
            (outcome.problems if is_at_fault else outcome.warnings).append(str(document.error(text)))


def report_progress(things: str, done: int, total: int) -> None:
    progress.report(f"{'Checking' if is_previewing() else 'Applying'} {things}", done, total)


def _apply_all(by_kind: dict[Kind, list[Located]], outcome: Outcome) -> None:
    for kind, own in by_kind.items():
        if kind.apply_together:
            kind.apply_together(own, outcome)
            continue
        for number, document in enumerate(own):
            report_progress(kind.name, number, len(own))
            _attempt(kind.apply, document, outcome)
    for document, step in [] if outcome.problems else outcome.later:
        _attempt(step, document, outcome)


def _apply_for_good(by_kind: dict[Kind, list[Located]], read: Outcome, rehearsed: Outcome) -> Outcome:
    """Few changes are one transaction. Many go a batch at a time, so that other edits get their turns."""
    outcome = read.copy()
    outcome.unchanged = rehearsed.unchanged
    outcome.warnings = rehearsed.warnings
    if len(rehearsed.differences) <= MOST_IN_ONE_TRANSACTION:
        with transaction.atomic():
            lock_catalog()
            _apply_all(by_kind, outcome)
            transaction.set_rollback(bool(outcome.problems))
    else:
        outcome.goes_in_turns = True
        _apply_all(by_kind, outcome)
        # Somebody has changed something since the rehearsal, and the rest has been applied.
        outcome.failures, outcome.problems = outcome.failures + outcome.problems, []
    outcome.warnings = list(dict.fromkeys(outcome.warnings))
    for send in [] if outcome.problems else outcome.after_commit:
        send()
    return outcome
