import socket
from datetime import timedelta

import pytest
from django.db.models import F

from portal.accounts.models import User
from portal.inbox import digest
from portal.inbox.models import Notice
from portal.work import schedule
from portal.work.models import Job, Turn
from tests.helpers import run_jobs


@pytest.fixture
def reader(person, settings):
    settings.PORTAL_SENDS_EMAIL, settings.PORTAL_BASE_URL = True, "https://portal.example"
    user = person("viewer", email="viewer@acme.example")
    Notice.objects.create(user=user, text="Line one\nBcc: two", url="/entries/1")
    return user


def an_hour_of_ticks():
    Turn.objects.update(at=F("at") - timedelta(hours=1))
    schedule.start_due_jobs()
    run_jobs()


def test_a_digest_goes_once_a_day_to_those_who_ask(reader, pages, mailoutbox):
    an_hour_of_ticks()
    assert mailoutbox == []
    pages("viewer").post("/inbox", {"digest": "on"})
    an_hour_of_ticks()
    an_hour_of_ticks()
    [mail] = mailoutbox
    assert (mail.to, "- Line one Bcc: two\n  https://portal.example/entries/1" in mail.body) == (
        [reader.email],
        True,
    )

    User.objects.update(digest_sent_at=F("digest_sent_at") - timedelta(days=1))
    pages("viewer").post("/inbox", {"clear_news": Notice.objects.get().pk})
    an_hour_of_ticks()
    assert len(mailoutbox) == 1


def test_a_digest_that_could_not_be_sent_stays_due(reader, settings):
    digest.choose_digest(reader, wanted=True)
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        settings.EMAIL_HOST, settings.EMAIL_PORT = closed.getsockname()
        an_hour_of_ticks()
    assert User.objects.get().digest_sent_at is None


def test_a_digest_needs_an_address(api):
    assert "no email address" in api("oncall").patch("/api/v1/inbox", {"digest": True}).json()["digest"][0]


def test_a_recurring_job_is_queued_once_in_its_interval(db):
    for _ in range(2):
        schedule.start_due_jobs()
    assert sorted(Job.objects.values_list("kind", flat=True)) == sorted(schedule.intervals)
