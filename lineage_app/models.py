"""Django looks for models here. Each lives with its subject."""

__all__ = [
    *("Assertion", "DailyUse", "DbtProject", "Dismissal", "Edge", "JobsMark"),
    *("Link", "Node", "Poll", "Process", "Run", "UnsentEvent"),
]
