"""Holds an incident's life cycle to a plain model, over random sequences of runs and actions."""

import random
from datetime import timedelta

import pytest
from django.db import transaction

from portal.accounts.viewer import SYSTEM
from quality_app.alerts.models import Alert
from quality_app.alerts.routing import add_channel
from quality_app.engine.results import quality_result
from quality_app.incidents import services as incident_services
from quality_app.runs import services
from tests.helpers import sync
from tests.quality_app.helpers import not_null, table_condition
from tests.quality_app.saved import apply, saved, scan_file
from tests.quality_app.watched import TABLE, ago, counted, report, window

RULES = {
    "a": not_null("a", name="a"),
    "b": not_null("b", name="b"),
    "rows": table_condition("COUNT(*) > 0", name="rows"),
}
STEPS = [
    *("pass", "pass", "fail", "other rule", "no rows", "emptied", "broken", "mute", "unmute"),
    *("resolve", "late pass", "late fail", "recheck passes", "recheck fails"),
]
SEQUENCES, LENGTH = 25, 14


class Model:
    """It knows only which rules have failed on which rows, and have been neither mended nor accepted."""

    def __init__(self, is_incremental):
        self.is_incremental = is_incremental
        # Pairs of a rule and an hour. The hour is None for the whole table, and for a run without rows.
        self.unmended = set()
        self.muted = set()
        self.newest_with_rows = -1

    def run(self, hour, failing, has_rows):
        """Returns the failures that are new."""
        before = set(self.unmended)
        if not has_rows:
            self.unmended |= {(rule, None) for rule in failing}
        elif self.is_incremental:
            if hour > self.newest_with_rows:
                self.unmended -= {("rows", None)}
            self.unmended |= {(rule, hour) for rule in failing}
        elif hour > self.newest_with_rows:
            self.unmended = {(rule, None) for rule in failing}
        if has_rows:
            self.newest_with_rows = max(hour, self.newest_with_rows)
        return {each for each in self.unmended - before if each[0] not in self.muted}


class Play:
    """Does each step to the portal and to the model."""

    def __init__(self, is_incremental, actor):
        self.model, self.actor, self.start, self.hour = Model(is_incremental), actor, ago(days=5), 0
        self.skipped_hours = []

    def time(self, hour):
        return self.start + timedelta(hours=hour)

    def results(self, failing, rows):
        return [
            counted(rule, rows=rows)
            | {"passed": name not in failing, "passedCount": str(max(0, rows - (name in failing)))}
            for name, rule in RULES.items()
        ]

    def run(self, failing, *, rows=9, hour=None):
        if hour is None:
            # Every other hour is left for a run that arrives late.
            hour = self.hour = self.hour + 2
            if rows:
                self.skipped_hours.append(hour - 1)
        bounds = [self.time(hour - 1).isoformat(), self.time(hour).isoformat()]
        between = bounds if self.model.is_incremental else None
        report(saved(), *self.results(failing, rows), at=self.time(hour), between=between)
        return self.model.run(hour, failing, rows > 0)

    def recheck(self, passes):
        hours = {hour for _, hour in self.model.unmended if hour is not None}
        for run in services.start_rechecks(saved(), actor=self.actor) if hours else []:
            hour = (run.clock - self.start) // timedelta(hours=1)
            own = {each for each in self.model.unmended if each[1] == hour}
            result = quality_result(self.results([] if passes else [rule for rule, _ in own], 9), 9)
            services.end_run(run, "SUCCEEDED", result=result | window(run.window_start, run.window_end))
            self.model.unmended -= own if passes else set()

    def step(self, name):
        """Returns the failures that are new."""
        scan, model = saved(), self.model
        track, incident = scan.tracks.filter(body__name="a").first(), scan.incidents.unresolved().first()
        match name:
            case "pass" | "fail" | "other rule":
                return self.run({"pass": [], "fail": ["a"], "other rule": ["a", "b"]}[name])
            case "no rows" | "emptied":
                return self.run(["rows"] if name == "emptied" else [], rows=0)
            case "late pass" | "late fail" if self.skipped_hours:
                return self.run(["b"] if name == "late fail" else [], hour=self.skipped_hours.pop())
            case "broken":
                self.hour += 2
                report(scan, at=self.time(self.hour), state="FAILED")
            case "mute" if track:
                incident_services.mute(track, ago(hours=-1), "Known", actor=self.actor)
                model.muted.add("a")
            case "unmute" if model.muted:
                incident_services.unmute(track, actor=self.actor)
                model.muted.clear()
                return {each for each in model.unmended if each[0] == "a"}
            case "resolve" if incident:
                incident_services.resolve(incident, "", actor=self.actor)
                if incident.kind == "failed":
                    model.unmended.clear()
            case "recheck passes" | "recheck fails":
                self.recheck(name == "recheck passes")
        return set()


def check_sequence(steps, is_incremental, actor):
    play = Play(is_incremental, actor)
    for place, step in enumerate(steps, 1):
        last_alert = Alert.objects.values_list("pk", flat=True).first() or 0
        was_open = saved().incidents.unresolved().exists()
        new = play.step(step)
        scan, model, story = saved(), play.model, f"after {steps[:place]}"
        told = set(Alert.objects.filter(pk__gt=last_alert).values_list("kind", flat=True))
        is_open = scan.incidents.unresolved().exists()

        assert bool(new) == ("failed" in told), story
        if model.unmended:
            assert (scan.status, "recovered" in told) == ("failed", False), story
        elif step == "pass":
            assert (scan.status, is_open) == ("passed", False), story
        if any(rule not in model.muted for rule, _ in model.unmended):
            assert is_open, story
        if was_open and not is_open:
            assert told & {"recovered", "accepted", "resolved", "muted"}, story
        assert scan.runs.failing().exists() == bool(model.unmended), story
        assert not scan.runs.filter(row_count=0, score=100).exists(), story


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("is_incremental", [False, True])
def test_no_green_and_no_recovery_over_bad_rows_and_no_failure_untold(estate, person, is_incremental, seed):
    estate.add_table(TABLE, columns=["a", "b", "at"])
    sync()
    more = {"executionSpec": {"field": "at"}} if is_incremental else {}
    apply(scan_file(*RULES.values(), table=TABLE, runner="portal", **more))
    add_channel(None, "", "json://127.0.0.1:9/unused", actor=SYSTEM)
    chance, actor = random.Random(seed), person("oncall")
    for _ in range(SEQUENCES):
        with transaction.atomic():
            check_sequence(chance.choices(STEPS, k=LENGTH), is_incremental, actor)
            transaction.set_rollback(True)
