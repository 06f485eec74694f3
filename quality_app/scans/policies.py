"""A result that row-level security or masking may have cut is never a plain pass."""

import json
from collections.abc import Iterable

from catalog_app.aspects.current import aspects_of, system_data
from catalog_app.bigquery.facts import facts_of
from catalog_app.entries.models import Entry
from portal.google.queries import MASKING, ROW_POLICY
from quality_app.engine.results import PARTIAL, partial_note
from quality_app.scans.models import ScanRun
from quality_app.specs.model import Spec
from quality_app.specs.shapes import Json

POLICY_ASPECT = "bigquery-policy"


def note_on_policies(definition: Json, policies: Json, tagged: Iterable[str] = ()) -> Json:
    """Dataplex does not say what its account saw, so the table's aspect of policies decides.

    `tagged` names the columns with policy tags. Without them, any column may be masked.
    """
    spec = Spec(definition)
    said, columns = json.dumps(spec.settings).lower(), [each.lower() for each in tagged]
    is_masked = policies.get("numColumnDataPolicies") and (
        any(each in said for each in columns) or not columns
    )
    policy = ROW_POLICY if policies.get("numRowAccessPolicies") else MASKING if is_masked else ""
    return partial_note(spec, lambda: policy)


def note_on_entry(definition: Json, entry: Entry | None) -> Json:
    if entry is None or not (policies := system_data(aspects_of(entry), POLICY_ASPECT)):
        return {}
    facts = facts_of(entry)
    return note_on_policies(definition, policies, facts.policy_tags if facts else ())


def without_partial_pass(state: str, result: Json) -> Json:
    """Returns the state, the result and the message with which such a run ends instead, or else nothing."""
    if state != ScanRun.State.SUCCEEDED or not (result.get("passed") and PARTIAL in result):
        return {}
    return {
        "state": ScanRun.State.SUCCEEDED_WITH_ERRORS,
        "result": result | {"passed": False},
        "message": f"No rule failed, but that is no pass. {result[PARTIAL]}",
        "passed": None,
        "score": None,
    }
