"""Django looks for models here. Each lives with its subject."""

from lineage_app.dbt.models import DbtProject
from lineage_app.google.models import CommonQuery, DailyUse, JobsMark, Poll
from lineage_app.graph.models import Assertion, Edge, Link, Node, Process, Run
from lineage_app.openlineage.models import UnsentEvent
from lineage_app.personal_data.models import Dismissal, Sampled, Suspect

__all__ = [
    "Assertion",
    "CommonQuery",
    "DailyUse",
    "DbtProject",
    "Dismissal",
    "Edge",
    "JobsMark",
    "Link",
    "Node",
    "Poll",
    "Process",
    "Run",
    "Sampled",
    "Suspect",
    "UnsentEvent",
]
