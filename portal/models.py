"""Django looks for models here; each lives with its subject."""

from portal.accounts.models import AccessScope, ApiToken, SignInLink, User
from portal.audit.models import AuditRecord
from portal.outbox.models import OutboxItem
from portal.sources.models import Source, SyncProblem, SyncRun
from portal.work.models import Heartbeat, Job

__all__ = [
    "AccessScope",
    "ApiToken",
    "AuditRecord",
    "Heartbeat",
    "Job",
    "OutboxItem",
    "SignInLink",
    "Source",
    "SyncProblem",
    "SyncRun",
    "User",
]
