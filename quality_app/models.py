"""Django looks for models here. Each lives with its subject."""

from quality_app.alerts.models import Alert, Channel
from quality_app.bulk_rules.models import RuleBatch
from quality_app.health.models import RuleTrack, UpstreamFailure
from quality_app.incidents.models import Incident, IncidentEvent
from quality_app.monitors.models import Finding, Monitor, MonitorSetting
from quality_app.scans.models import FetchedTemplate, Scan, ScanRun, SpecVersion
from quality_app.scans.watches import Mirrored, Watch

__all__ = [
    "Alert",
    "Channel",
    "FetchedTemplate",
    "Finding",
    "Incident",
    "IncidentEvent",
    "Mirrored",
    "Monitor",
    "MonitorSetting",
    "RuleBatch",
    "RuleTrack",
    "Scan",
    "ScanRun",
    "SpecVersion",
    "UpstreamFailure",
    "Watch",
]
