"""Scans in `apply` and `export`. Their code needs sqlglot and DuckDB, so it is imported when they run."""

from collections.abc import Iterator

from portal.as_code.kinds import Document, Kind, Outcome
from portal.files.yaml_files import Located
from quality_app.definitions.services import document_of
from quality_app.scans.models import Scan
from quality_app.specs.shapes import KIND as NAME
from quality_app.specs.shapes import holds_a_scan


def _export() -> Iterator[tuple[list[str], Document]]:
    own = Scan.objects.live().filter(runner__in=[Scan.Runner.PORTAL, Scan.Runner.DATAPLEX])
    for scan in own.select_related("entry", "source"):
        place = [scan.source.name, scan.location] if scan.is_in_dataplex else []
        yield [*place, scan.name], document_of(scan)


def _prepare(documents: list[Located], outcome: Outcome) -> None:
    from quality_app.definitions.apply import prepare

    prepare(documents, outcome)


def _apply(document: Located, outcome: Outcome) -> None:
    if step := outcome.prepared.get(id(document)):
        step(outcome)


KIND = Kind(NAME, 90, "scans", _export, _apply, recognises=holds_a_scan, prepare=_prepare)
