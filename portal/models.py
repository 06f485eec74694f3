"""Django looks for models here; each lives with its subject."""

from portal.accounts.models import AccessScope, ApiToken, GroupRule, PasswordAttempt, SignInLink, User
from portal.audit.models import AuditRecord
from portal.inbox.models import Notice
from portal.outbox.models import OutboxItem
from portal.sources.models import Feed, Source
from portal.work.models import FailedJob, Heartbeat, Job, Turn
from portal.work.runs import SyncProblem, SyncRun

__all__ = [
    "AccessScope",
    "ApiToken",
    "AuditRecord",
    "FailedJob",
    "Feed",
    "GroupRule",
    "Heartbeat",
    "Job",
    "Notice",
    "OutboxItem",
    "PasswordAttempt",
    "SignInLink",
    "Source",
    "SyncProblem",
    "SyncRun",
    "Turn",
    "User",
]
