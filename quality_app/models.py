"""Django looks for models here; each lives with its subject."""

from quality_app.scans.models import Scan, ScanRun, SpecVersion

__all__ = ["Scan", "ScanRun", "SpecVersion"]
