"""What becomes of scans when an admin removes their source."""

from django.db.models import Q

from portal.accounts.viewer import Viewer
from portal.sources.models import Source
from portal.sources.services import portal_source
from quality_app.alerts.models import Alert
from quality_app.definitions.services import remove_scan
from quality_app.scans.models import Scan, ScanQuerySet


def _scans(source: Source) -> ScanQuerySet:
    return Scan.objects.filter(Q(source=source) | Q(entry__source=source, runner=Scan.Runner.PORTAL))


def count_contents(source: Source) -> dict[str, int]:
    return {"scans with their runs": _scans(source).count()}


def erase_contents(source: Source, actor: Viewer) -> None:
    """A scan whose channels have yet to hear that its incident is over stays, as a removed scan."""
    for scan in _scans(source).live():
        remove_scan(scan, actor=actor)
    untold = Alert.objects.filter(state=Alert.State.WAITING).exclude(scan=None).values("scan")
    if (staying := _scans(source).filter(pk__in=untold)).exists():
        staying.update(source=portal_source(), entry=None)
    _scans(source).delete()
