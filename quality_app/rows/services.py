"""Shows a person the rows behind a rule's result: under their rights, within limits, and on the record."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from django.conf import settings
from django.core import signing

from lineage_app.graph.cards import top_level
from portal.accounts.models import User
from portal.audit import log
from portal.errors import NotAllowed, PortalError, StateConflict
from portal.google.queries import OverTheCap
from portal.runtime.supervisor import ROW_QUERIES
from quality_app import reports
from quality_app.engine import isolation
from quality_app.health.columns import columns_in
from quality_app.rows import answers
from quality_app.rows.masking import open_columns
from quality_app.rows.queries import observed_parts, question_for
from quality_app.scans.models import ScanRun
from quality_app.scans.permissions import RuleAccess
from quality_app.scans.tables import other_entries, place_of
from quality_app.specs import model
from quality_app.specs.model import Spec
from quality_app.specs.shapes import QUALITY

PAGE_SIZE, MOST_IN_A_CSV = 50, 100_000
_SECONDS = 90
_RESULT_LASTS_SECONDS = 6 * 3600
# The API answers in the web process. There as many queries wait as run, so other threads go on serving pages.
_turns = threading.BoundedSemaphore(ROW_QUERIES)
_turns_and_waits = threading.BoundedSemaphore(2 * ROW_QUERIES)


@dataclass
class Shown:
    line: reports.RuleLine
    answer: answers.Answer
    offenders: list[str]
    warnings: list[str]
    # An aggregate's: what was measured, its value, and whether that is masked.
    observed: list[tuple[str, str | None, bool]]
    # For the next page.
    token: str


@contextlib.contextmanager
def a_turn() -> Iterator[isolation.Limits]:
    with contextlib.ExitStack() as held:
        for places, seconds in ((_turns_and_waits, 0), (_turns, 20)):
            if not places.acquire(timeout=seconds):
                raise StateConflict(
                    "The portal is busy with other queries of rows.", remedy="Try again in a moment."
                )
            held.callback(places.release)
        yield isolation.Limits(min(_SECONDS, settings.PORTAL_SCAN_SECONDS), settings.PORTAL_SCAN_MEGABYTES)


def ask(
    place: Any, in_files: Callable[..., Any], in_bigquery: Callable[..., Any], *given: Any, cap: int = 0
) -> Any:
    with a_turn() as limits:
        if isinstance(place, isolation.InFiles):
            return isolation.run_apart(place, limits, in_files, *given)
        with replace(place, most_bytes=cap or settings.PORTAL_ROWS_MAX_BYTES).opened(limits) as warehouse:
            try:
                return in_bigquery(warehouse, *given)
            except OverTheCap as error:
                # That remedy is for a scan.
                error.remedy = ""
                raise


def show_rows(
    run: ScanRun,
    number: int,
    user: User,
    *,
    first: int = 0,
    count: int = PAGE_SIZE,
    token: str = "",
    cap: int = 0,
) -> Shown:
    """`number` counts rules from 1. An admin may give another `cap` on bytes. Raises OverTheCap."""
    if cap and not user.is_admin:
        raise NotAllowed("Only an admin can lift the cap.")
    scan, line = run.scan, reports.rule_lines(run.result)[number - 1]
    access = RuleAccess.for_user(scan.table_id, user)
    # Of a template that is not known, only the query that Dataplex gave can be judged, as it is below.
    is_opaque = line.rule.kind == model.TEMPLATE and not line.rule.sql
    access.check(run.spec.definition, [] if is_opaque else [line.rule])
    result, window = run.result["rules"][number - 1], (run.window_start, run.window_end)
    question = question_for(run.spec.definition, result, run.clock, window, in_dataplex=scan.is_in_dataplex)
    as_assertion = {QUALITY: {"rules": [{model.ASSERTION: {"sqlStatement": question.given_sql}}]}}
    spec = Spec(as_assertion if question.given_sql else question.definition)
    if question.given_sql:
        access.check(
            as_assertion, [replace(spec.rules[0], body=spec.rules[0].body | {"name": line.rule.title})]
        )
    others = list(other_entries(spec, scan.entry, user).values()) if scan.entry else []
    place = place_of(spec, scan.entry, scan.table)
    assert scan.entry is not None
    allowed = None if user.can_see_sensitive else open_columns(question, scan.entry, others)
    signer = signing.TimestampSigner(salt=f"rows {user.pk} {run.pk} {number} {allowed and sorted(allowed)}")
    offenders = [top_level(each) for each in columns_in(line.rule)]
    # An aggregate has one row, whatever the page.
    first = 0 if question.is_aggregate else first
    wanted = answers.Wanted(
        question, allowed, offenders, first, count, run.started_at or run.clock, _kept(signer, token)
    )
    about = {"run": run.pk, "rule": line.rule.title, "from": first + 1, "unmasked": allowed is None}
    log.record(
        "rows.read",
        scan,
        scan.full_name,
        user,
        after=about | {"at most": count} | ({"cap": cap} if cap else {}),
    )
    answer: answers.Answer = ask(place, answers.from_files, answers.from_bigquery, wanted, cap=cap)
    observed = []
    if question.is_aggregate:
        parts = [each.sql("bigquery").replace("`", "") for each in observed_parts(line.rule)]
        observed = list(
            zip(parts, answer.rows[0], [each in answer.masked for each in answer.columns], strict=True)
        )
    token = signer.sign_object(answer.kept, compress=True) if answer.kept else ""
    warnings = list(
        _warnings(run, result, answer, is_given=bool(question.given_sql), is_aggregate=bool(observed))
    )
    return Shown(
        line,
        answer,
        [each for each in answer.columns if each.lower() in offenders],
        warnings,
        observed,
        token,
    )


def _kept(signer: signing.TimestampSigner, token: str) -> Any:
    try:
        return signer.unsign_object(token, max_age=_RESULT_LASTS_SECONDS) if token else None
    except signing.BadSignature:
        raise PortalError("That result is no longer yours to read.", remedy="Run the query again.") from None


def _counted_rows(result: dict[str, Any]) -> int:
    """That a rule found wrong."""
    failing = int(result.get("evaluatedCount", 0)) - int(result.get("passedCount", 0))
    return failing or int(result.get("assertionRowCount", 0))


def _warnings(
    run: ScanRun, result: dict[str, Any], answer: answers.Answer, *, is_given: bool, is_aggregate: bool
) -> Iterator[str]:
    if not answer.as_of and answer.modified_at and answer.modified_at > (run.started_at or run.clock):
        yield f"The table has changed since the scan, last at {answer.modified_at:%-d %b %H:%M} UTC."
    if (share := Spec(run.spec.definition).sampling_percent) < 100:
        drawn = "This looks at all rows" if run.scan.source.is_google else "This looks at the same sample"
        yield f"The scan checked a sample of {share:g}%. {drawn}."
    elif model.UNIQUENESS in result.get("rule", {}):
        if answer.total > (counted := _counted_rows(result)):
            yield f"One row of each repeated value passes, so the scan counted {counted:,}. Here are all."
    elif not is_aggregate and not run.scan.is_imported and answer.total != (counted := _counted_rows(result)):
        yield f"The scan counted {reports.plural(counted, 'row')}, and the query finds {answer.total:,} now."
    if answer.closed:
        yield f"The portal's account may not read {', '.join(answer.closed)}, which policy tags protect."
    for policy in (answer.kept or {}).get("policies", []):
        yield f"The table has {policy}, so this may not be all that the scan saw."
    if answer.kept and answer.total == answers.MOST_ROWS:
        yield f"The query stops at {answers.MOST_ROWS:,} rows."
    if is_given and run.window_end:
        yield "This is the query that Dataplex gave, which may reach beyond the run's window."
