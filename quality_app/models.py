"""Django looks for models here. Each lives with its subject."""

__all__ = [
    *("Alert", "Channel", "Incident", "IncidentEvent", "Mirrored"),
    *("RuleTrack", "Scan", "ScanRun", "SpecVersion", "UpstreamFailure", "Watch"),
]
