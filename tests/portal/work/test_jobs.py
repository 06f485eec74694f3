import time

import pytest
from django.db.models.functions import Now

from portal import tasks
from portal.accounts.models import User
from portal.accounts.viewer import SYSTEM
from portal.sources.follow import follow
from portal.sources.runs import start_run
from portal.sources.services import add_google_sources
from portal.work import jobs
from portal.work.leases import MOST_FAULTS, Lease, from_now
from portal.work.models import FailedJob, Job
from portal.work.wake import wake
from tests.helpers import run_jobs, text_of


@pytest.fixture
def handle(monkeypatch):
    return lambda handler, kind="test": monkeypatch.setitem(jobs.handlers, kind, handler)


def start(project):
    [source] = add_google_sources([project], locations=[], write_back=False, actor=SYSTEM)
    return start_run(source, started_by="test")[0]


def test_a_long_job_does_not_keep_a_sync_waiting(db, handle):
    done = []

    def endless(context):
        while True:
            done.append("long")
            yield

    handle(endless)
    handle(lambda context: iter(done.append("sync") or ()), "catalog.list_project")
    jobs.enqueue("test", {})
    start("acme")
    for _ in range(3):
        jobs.work_on_one(jobs.due_jobs(), seconds=0)
    assert done == ["long", "long", "sync"]


def test_a_leased_job_is_free_again_only_when_its_lease_runs_out(db):
    jobs.enqueue("test", {})
    assert [bool(Lease.claim(jobs.due_jobs())) for _ in range(2)] == [True, False]
    Job.objects.update(lease_until=from_now(-1))
    assert Lease.claim(jobs.due_jobs()).row.attempts == 2


def test_a_worker_that_lost_its_lease_writes_nothing(db, handle):
    def overtaken(context):
        Job.objects.update(lease_until=from_now(-1))
        Lease.claim(jobs.due_jobs())
        with context.commit(last=True):
            User.objects.create(username="late")
        yield

    handle(overtaken)
    jobs.enqueue("test", {})

    jobs.work_on_one(jobs.due_jobs())

    assert (User.objects.count(), Job.objects.count()) == (0, 1)


def test_a_long_step_keeps_its_lease(transactional_db, settings):
    settings.PORTAL_LEASE_SECONDS = 0.3
    jobs.enqueue("test", {})
    with Lease.claim(jobs.due_jobs()):
        first = Job.objects.get().lease_until
        deadline = time.monotonic() + 20
        while Job.objects.get().lease_until == first and time.monotonic() < deadline:
            time.sleep(0.02)
        assert Job.objects.get().lease_until > first


def test_a_job_pauses_at_its_checkpoint_and_goes_on_from_it(db, handle):
    steps = []

    def count(context):
        for step in range(context.checkpoint.get("next", 0), 3):
            context.checkpoint["next"] = step + 1
            with context.commit():
                steps.append(step)
            yield

    handle(count)
    jobs.enqueue("test", {})
    jobs.work_on_one(jobs.due_jobs(), seconds=0)
    assert steps == [0]
    jobs.work_on_one(jobs.due_jobs())
    assert (steps, Job.objects.count()) == ([0, 1, 2], 0)


def test_a_fault_in_a_handler_fails_its_run_without_quoting_it(db, handle):
    def broken(context):
        raise KeyError("a cell")

    handle(broken, "catalog.list_project")
    run = start("acme")
    follow([run])
    problem = run.problems.get()
    assert (run.state, problem.message, problem.detail) == (
        "failed",
        "The portal hit a fault of its own (KeyError).",
        "",
    )


def test_a_job_that_kills_every_worker_is_given_up(db):
    run = start("acme")
    Job.objects.update(attempts=jobs.MOST_ATTEMPTS, lease_until=Now())
    follow([run])
    assert "Workers kept stopping" in run.problems.get().message


def test_a_small_run_does_not_wait_behind_a_large_one(db):
    large = start("large")
    for _ in range(50):
        jobs.enqueue("test", {}, run=large)
    small = start("small")
    assert [job.run for job in jobs.due_jobs()[:2]] == [large, small]


def test_work_is_accepted_while_redis_is_down(transactional_db, monkeypatch, tmp_path, caplog):
    from portal.celery import app

    monkeypatch.setitem(app.conf, "broker_write_url", f"redis+socket://{tmp_path}/nothing")
    wake("portal.deliver_outbox")
    assert "Could not wake a worker" in caplog.text


def test_a_job_that_keeps_failing_waits_for_an_admin_and_goes_on_from_its_checkpoint(db, monkeypatch, pages):
    steps, is_mended = [], False

    def handler(context):
        if not context.checkpoint:
            context.checkpoint["step"] = 1
            with context.commit():
                steps.append("first")
            yield
        if not is_mended:
            raise KeyError("a bug")
        steps.append("second")

    monkeypatch.setitem(jobs.handlers, "test.faulty", handler)
    jobs.enqueue("test.faulty", {})
    for _ in range(MOST_FAULTS + 1):
        Job.objects.update(due_at=Now())
        run_jobs()
    assert not Job.objects.exists()
    admin = pages("admin")
    assert "test.faulty: The portal hit a fault of its own (KeyError)." in text_of(admin.get("/inbox"))
    assert "test.faulty" not in text_of(pages("steward").get("/inbox"))

    is_mended = True
    for _ in range(2):
        admin.post(
            "/setup/failed-jobs", {"retry": FailedJob.objects.values_list("pk", flat=True).first() or 0}
        )
    run_jobs()
    assert (steps, FailedJob.objects.exists()) == (["first", "second"], False)


def test_sync_workers_leave_scans_to_their_own(db, monkeypatch):
    done = []

    def handler(context):
        done.append(context.job.queue)
        yield

    monkeypatch.setitem(jobs.handlers, "test.any", handler)
    for queue in (Job.Queue.SCANS, Job.Queue.GATES, Job.Queue.SYNC):
        jobs.enqueue("test.any", {}, queue=queue)
    tasks.work_on_jobs.run()
    assert done == ["sync"]
    tasks.work_on_scans.run()
    assert done == ["sync", "gates", "scans"]
