"""What `gate` does on the portal's side."""

import contextlib
from datetime import datetime

from catalog_app.entries.names import BIGQUERY_GROUP, EntryName, system_type
from catalog_app.mirror.dataplex import read_entry
from portal.accounts.viewer import SYSTEM, Viewer
from portal.errors import PortalError
from portal.google.errors import GoogleRefusal
from portal.google.unverified import CONSOLE_SCAN_URL
from portal.sources.models import Source
from portal.work import jobs
from portal.work.leases import unleased
from portal.work.models import Job
from portal.work.wake import is_listening
from quality_app.definitions.services import scan_named
from quality_app.runs import services
from quality_app.scans import dataplex
from quality_app.scans.models import ScanRun
from quality_app.scans.policies import POLICY_ASPECT, note_on_policies, without_partial_pass
from quality_app.scans.serializers import RunSerializer
from quality_app.specs.shapes import PROFILE, Json

# If the command dies, workers take its run over after this long.
_HEAD_START_SECONDS = 60


def _no_verdict(name: str) -> PortalError:
    return PortalError(f"{name} is a profile scan, which has no verdict.", remedy="Gate on a quality scan.")


def start_gate(name: str, user: Viewer, as_of: datetime | None, *, head_start: float = 0) -> ScanRun:
    scan = scan_named(name, user, ask_dataplex=True)
    if scan.is_profile:
        raise _no_verdict(scan.name)
    return services.start_run(
        scan, trigger=services.Trigger.GATE, actor=user, as_of=as_of, head_start=head_start
    )


def advance(run: ScanRun) -> None:
    """Does the scan's work here unless workers listen, and reloads the run."""
    if not is_listening("scans"):
        own = Job.objects.filter(
            unleased(), kind=services.JOB, payload__scan=run.scan_id, payload__run__lte=run.pk
        )
        for pk in own.order_by("id").values_list("pk", flat=True):
            jobs.work_on_one(own.filter(pk=pk))
    run.refresh_from_db()


def head_start() -> float:
    return 0 if is_listening("scans") else _HEAD_START_SECONDS


def read_clock(text: str) -> datetime | None:
    from quality_app.engine.columns import read_moment

    try:
        return read_moment(text) if text else None
    except (ValueError, OverflowError):
        raise PortalError(f"{text[:80]!r} is not a time such as 2026-03-02T05:20:00Z.") from None


class ThisPortal:
    def start(self, scan: str, as_of: str) -> Json:
        self._run = start_gate(scan, SYSTEM, read_clock(as_of), head_start=head_start())
        return dict(RunSerializer(self._run, context={"viewer": SYSTEM}).data)

    def follow(self, run: Json) -> Json:
        advance(self._run)
        return dict(RunSerializer(self._run, context={"viewer": SYSTEM}).data)

    def abandon(self, run: Json) -> None:
        if not run["job_name"]:
            services.cancel_run(self._run, actor=SYSTEM)


class DataplexAlone:
    """Gates on a scan in a project that is not a source. Nothing is stored."""

    def start(self, scan: str, as_of: str) -> Json:
        if as_of:
            raise PortalError("Dataplex goes by its own clock.")
        if (definition := dataplex.read_definition(scan)) is None:
            raise PortalError(f"Dataplex has no scan {scan}.")
        if PROFILE in definition:
            raise _no_verdict(scan)
        self._note = _note_on_table(scan, definition)
        project, location, scan_id = scan.split("/")[1::2]
        url = CONSOLE_SCAN_URL.format(project=project, location=location, scan=scan_id)
        return {"job_name": dataplex.start_job(scan, definition), "state": ScanRun.State.PENDING, "url": url}

    def follow(self, run: Json) -> Json:
        job = dataplex.read_job(run["job_name"])
        state, result = dataplex.state_of(job), dataplex.result_of(job) | self._note
        ending = {"state": state, "message": dataplex.message_of(job), "result": result}
        return ending | without_partial_pass(state, result)

    def abandon(self, run: Json) -> None:
        """Its job goes on in Dataplex."""


def _note_on_table(scan: str, definition: Json) -> Json:
    """Asks Dataplex for the policies of a scan's table, which is in the scan's location."""
    resource = definition.get("data", {}).get("resource", "").removeprefix("//")
    if resource.startswith("bigquery.googleapis.com/"):
        name = EntryName(resource.split("/")[2], scan.split("/")[3], BIGQUERY_GROUP, resource)
        with contextlib.suppress(GoogleRefusal):
            snapshot = read_entry(str(name))
            return note_on_policies(
                definition, (snapshot and snapshot.data_of(system_type(POLICY_ASPECT))) or {}
            )
    return {}


def runner_for(name: str) -> ThisPortal | DataplexAlone:
    named = dataplex.SCAN_NAME.fullmatch(dataplex.with_project_id(name))
    if named and not Source.objects.filter(name=named[1], kind=Source.Kind.GOOGLE).exists():
        return DataplexAlone()
    return ThisPortal()
