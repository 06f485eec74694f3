"""Follows one table from load to load, and finds what is unusual. It decides from the past alone."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from quality_app.learning import calendars, wording
from quality_app.learning.calendars import DAY, HOUR
from quality_app.learning.history import AFTER_A_BLIND_SPELL, LATE, ODD_SIZE, History, Loads
from quality_app.learning.schedules import Schedule, learn_schedule, on_its_clock
from quality_app.learning.stated import Stated
from quality_app.learning.volumes import Band, Volume, learn_volume

IS_LATE, TOO_SMALL, TOO_LARGE, EMPTY, SHRANK = "late", "too small", "too large", "empty", "shrank"
_LONGEST_UNLEARNT = 7 * DAY
# For this long after clocks have changed, a table may or may not have followed them.
_DAYS_OF_DOUBT = 4
# What goes on for this many loads and days is the new normal, without anybody saying so.
_NEW_NORMAL_LOADS, _NEW_NORMAL_DAYS = 6, 3
_RECENT_DAYS = 21
# Where the logarithms of a week's usual sizes differ by more, one range does not describe them all.
_NOTABLE_SPREAD = 0.2
# Bad loads that follow each other within this time are one finding.
_ONE_FINDING_SECONDS = 20 * HOUR


class Finding(NamedTuple):
    time: float
    kind: str
    message: str


class Awaited(NamedTuple):
    # None if a stated schedule says so.
    slot: int | None
    # When it has usually come, and when it is late.
    expected: float
    due: float


@dataclass
class State:
    """All that a watcher remembers besides the loads. It is stored as JSON."""

    schedule: Schedule | None = None
    volume: Volume | None = None
    learnt_at: float = 0
    # How far the latest sound loads lay from the volume, as a logarithm.
    drift: float = 0
    # The slot of the last load, what has come in it, and how many slots before it had none.
    slot: int | None = None
    size: float | None = None
    missed: int = 0
    is_judged: bool = True
    is_late: bool = False
    # A load is still missing, and somebody has said that this was expected.
    is_late_as_expected: bool = False
    # Nothing is missing that was due before this time.
    excused_until: float = 0
    # The kind of the last load's finding, if it had one, and when and how far off that load was.
    odd_kind: str = ""
    odd_at: float = 0
    odd_by: list[float] = field(default_factory=list)
    odd_since: float = 0

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "State":
        state = cls(**stored)
        state.schedule = Schedule(**stored["schedule"]) if state.schedule else None
        state.volume = Volume(**stored["volume"]) if state.volume else None
        return state


@dataclass
class Watcher:
    history: History = field(default_factory=History)
    state: State = field(default_factory=State)
    unit: str = wording.ROWS
    # Above 1 it tolerates more, and below 1 less.
    leniency: float = 1
    stated: Stated | None = None

    def awaited(self) -> Awaited | None:
        """Says when the next load is due.

        A stated schedule wins, unless the learnt one only makes it more exact.
        """
        schedule, stated, last = self.state.schedule, self.stated, self.history.last_time
        if last is None:
            return None
        is_kept = (
            schedule
            and stated
            and schedule.period == stated.period
            and schedule.weekly
            and all(schedule.weekly)
        )
        if stated and not is_kept:
            expected, due = stated.next_load(max(last, self.state.excused_until))
            return Awaited(None, expected, expected + (due - expected) * self.leniency)
        return self._next_of(schedule, last) if schedule else None

    def _next_of(self, schedule: Schedule, last: float) -> Awaited:
        slot = max(
            schedule.slot_of(last) + 1,
            schedule.slot_of(self.state.excused_until) if self.state.excused_until else 0,
        )
        while True:
            slot = schedule.next_expected(slot)
            usual, deadline = (schedule.time_in(slot, each) for each in (schedule.usual, schedule.deadline))
            is_sure = all(schedule.expects(each) for each in self._possible_slots(slot))
            if usual >= self.state.excused_until and is_sure:
                is_in_doubt = HOUR < schedule.period < DAY and calendars.recent_clock_changes(
                    usual, _DAYS_OF_DOUBT
                )
                due = usual + (deadline - usual) * self.leniency + (HOUR if is_in_doubt else 0)
                return Awaited(slot, min(due, schedule.time_in(slot, schedule.done)), due)
            slot += 1

    def _possible_slots(self, slot: int) -> list[int]:
        """Returns the slots that this one may stand for, since a table's clock may just have changed."""
        schedule = self.state.schedule
        if schedule is None or schedule.period > HOUR or schedule.zone:
            return [slot]
        changes = calendars.recent_clock_changes(schedule.start_of(slot), _DAYS_OF_DOUBT)
        return [slot, *(slot + each // schedule.period for each in changes)]

    def look(self, now: float) -> list[Finding]:
        """Says that no load has come up to now."""
        state, found = self.state, []
        if state.schedule and state.slot is not None and not state.is_judged:
            ends = state.schedule.time_in(state.slot, state.schedule.deadline)
            found += self._judge_size(ends) if ends <= now else []
        if not state.is_late and (awaited := self.awaited()) and awaited.due <= now:
            found.append(self.call_late(awaited, awaited.due))
        return found

    def call_late(self, awaited: Awaited, now: float) -> Finding:
        self.state.is_late = True
        last = wording.moment(self.history.last_time or 0, now)
        return Finding(now, IS_LATE, f"{self.what_is_usual(awaited.slot)}; nothing since {last}.")

    def add_load(
        self, time: float, size: float | None, *, after_a_blind_spell: bool = False
    ) -> list[Finding]:
        """Loads come in the order of their times.

        The caller has called `look` up to this one, if it could look.
        """
        state, schedule = self.state, self.state.schedule
        marks = (LATE if state.is_late else 0) | (AFTER_A_BLIND_SPELL if after_a_blind_spell else 0)
        size = None if after_a_blind_spell else size
        self.history.add(time, math.nan if size is None else size, marks)
        state.is_late, state.is_late_as_expected, found = False, False, []
        state.odd_kind = state.odd_kind if schedule and size is not None else ""
        if schedule:
            slot = schedule.slot_of(time)
            if slot != state.slot:
                between = range(slot if state.slot is None else state.slot + 1, slot)[-200:]
                state.slot, state.size, state.missed = slot, size, sum(map(schedule.expects, between))
            else:
                state.size = None if state.size is None or size is None else state.size + size
            state.is_judged = False
            if not schedule.is_in_parts or time > schedule.time_in(slot, schedule.deadline):
                found = self._judge_size(time)
        if marks & LATE:
            self._follow_a_new_time()
        if self._is_time_to_learn(time):
            self.learn()
        return found

    def band_of(self, slot: int) -> Band | None:
        schedule, volume = self.state.schedule, self.state.volume
        if not (schedule and volume and schedule.expects(slot)):
            return None
        bands = [volume.band(schedule, each) for each in self._possible_slots(slot)]
        if None in bands:
            return None
        lows, highs = zip(*filter(None, bands), strict=True)
        return Band(min(lows) + self.state.drift, max(highs) + self.state.drift)

    def usual_sizes(self, slot: int) -> tuple[float, float] | None:
        """Returns the range in which nine of ten sound loads of this slot lie."""
        if not ((band := self.band_of(slot)) and (volume := self.state.volume)):
            return None
        high = band.high if band.high - band.low < 2 else band.low
        return math.exp(band.low - 1.65 * volume.noise), math.exp(high + 1.65 * volume.noise)

    def what_is_usual(self, slot: int | None) -> str:
        if slot is None or self.state.schedule is None:
            return f"Its stated schedule is “{self.stated.text if self.stated else ''}”"
        schedule, volume, sizes = self.state.schedule, self.state.volume, self.usual_sizes(slot)
        usual = f"Usually loaded {wording.rhythm(schedule, slot)}"
        if not (sizes and volume):
            return usual
        known = [each for each in volume.weekly if each is not None]
        varies = max(known) - min(known) > max(_NOTABLE_SPREAD, 4 * volume.noise)
        when = f", and {wording.slots_like(schedule, slot)}" if varies else ""
        return f"{usual}{when} with {wording.amount(self.unit, *sizes)}"

    def _judge_size(self, now: float) -> list[Finding]:
        state, schedule, volume = self.state, self.state.schedule, self.state.volume
        state.is_judged, slot, size = True, state.slot, state.size
        if size is None or slot is None or not (schedule and volume and schedule.expects(slot)):
            return []
        # While the pattern is not known, only an empty load is a finding.
        band = self.band_of(slot) or Band(math.log(volume.smallest) - (0 if size <= 0 else 20), 100)
        kind, off = self._kind_of(size, band, volume)
        if not kind:
            state.odd_kind, state.odd_by = "", []
            if state.missed and off:
                # It made up for the loads that were missing, so its size says nothing.
                self.history.mark_since(schedule.start_of(slot), ODD_SIZE)
            elif size > 0 and band.high - band.low < 0.1:
                state.drift += (math.log(size) - band.low) * (0.1 if schedule.period == DAY else 0.03)
            return []
        self.history.mark_since(schedule.start_of(slot), ODD_SIZE)
        goes_on = kind == state.odd_kind
        is_news = not goes_on or now - state.odd_at > _ONE_FINDING_SECONDS
        had = {EMPTY: "was empty", SHRANK: f"took {wording.amount(self.unit, abs(size))} away"}.get(
            kind
        ) or f"had {wording.amount(self.unit, size)}"
        loaded = wording.moment(self.history.last_time or now, now)
        message = f"{self.what_is_usual(slot)}; the load of {loaded} {had}."
        state.odd_by, state.odd_since = (
            ([*state.odd_by[-50:], off], state.odd_since) if goes_on else ([off], now)
        )
        state.odd_kind, state.odd_at = kind, now
        if (
            kind in (TOO_SMALL, TOO_LARGE)
            and len(state.odd_by) >= _NEW_NORMAL_LOADS
            and now - state.odd_since >= _NEW_NORMAL_DAYS * DAY
        ):
            self.accept_size()
        return [Finding(now, kind, message)] if is_news else []

    def _kind_of(self, size: float, band: Band, volume: Volume) -> tuple[str, float]:
        """Returns the kind of finding, if any, and how far the size lies outside the band."""
        # A table that is loaded many times a day has many chances of a false alarm.
        is_frequent = self.state.schedule and self.state.schedule.period < 6 * HOUR
        tolerance = volume.tolerance(math.exp(band.low)) * self.leniency * (1 if is_frequent else 0.93)
        if size <= 0:
            is_usual = volume.may_be_empty or math.exp(band.low) < 15
            return "" if is_usual else SHRANK if size else EMPTY, 0
        if (below := math.log(size) - band.low) < -tolerance:
            return TOO_SMALL, below
        above = math.log(size) - band.high
        if above > 0.94 * tolerance + math.log(1 + self.state.missed):
            return TOO_LARGE, above
        return "", above if above > tolerance / 2 else 0

    def accept_size(self) -> None:
        """Takes the size of the latest loads for the new normal.

        What is known of the week's pattern stays.
        """
        state, loads = self.state, self.history.loads()
        if state.schedule and state.odd_kind in (TOO_SMALL, TOO_LARGE):
            is_new = loads.times >= state.schedule.start_of(state.schedule.slot_of(state.odd_since - 1))
            factor = math.exp(float(np.median(state.odd_by)))
            sizes, marks = (
                np.where(is_new, loads.sizes, loads.sizes * factor),
                np.where(is_new, loads.marks & ~ODD_SIZE, loads.marks),
            )
            self.history.replace(loads._replace(sizes=sizes, marks=marks))
        elif state.odd_kind:
            self.history.replace(loads._replace(sizes=np.full(len(loads.sizes), math.nan)))
        state.odd_kind, state.odd_by = "", []
        self.learn()

    def start_again(self, kept: int = 1) -> None:
        """Forgets all but the last loads, because the table now keeps to another schedule."""
        loads = self.history.loads().where(slice(-kept, None))
        self.history.replace(loads._replace(marks=loads.marks & ~LATE))
        self.state = State(excused_until=self.state.excused_until)
        self.learn()

    def excuse(self, until: float) -> None:
        """Says that no load is missing that was due before this time."""
        self.state.excused_until, self.state.is_late = max(until, self.state.excused_until), False

    def _follow_a_new_time(self) -> None:
        loads = self.history.loads().where(slice(-_NEW_NORMAL_LOADS, None))
        if (loads.marks & LATE > 0).sum() == _NEW_NORMAL_LOADS:
            self.start_again(_NEW_NORMAL_LOADS)

    def _is_time_to_learn(self, now: float) -> bool:
        """It learns often while little is known, and when something may just have changed."""
        state, waited = self.state, now - self.state.learnt_at
        if waited < 0.7 * DAY or (not state.is_judged and state.schedule and not state.schedule.is_in_parts):
            return False
        is_young = state.volume is None or state.volume.samples < 28 * (
            state.schedule.slots_in_a_day if state.schedule else 1
        )
        is_new_clock = bool(
            state.schedule
            and state.schedule.period < DAY
            and calendars.recent_clock_changes(now, _DAYS_OF_DOUBT + 2)
        )
        return is_young or bool(state.odd_kind) or is_new_clock or waited > _LONGEST_UNLEARNT

    def learn(self) -> None:
        state, loads = self.state, self.history.loads()
        if not len(loads.times):
            return
        now, first = float(loads.times[-1]), float(loads.times[0])
        zones = [
            each
            for each in calendars.CLOCK_RULES
            if len({calendars.summer_shift(each, time) for time in (first, (first + now) / 2, now)}) > 1
        ]
        # A table that has changed its schedule keeps to one only lately.
        for own in (loads, loads.where(loads.times > now - _RECENT_DAYS * DAY)):
            if fits := [
                fit for zone in ["", *zones] if (fit := _fit(own, zone, is_open=not state.is_judged))
            ]:
                break
        best = min(fits, key=lambda each: each[0], default=(0, None, None))
        before, (_, state.schedule, state.volume) = state.schedule, best
        state.learnt_at, state.drift = now, 0
        if state.schedule and (before is None or state.slot is not None):
            state.slot = state.schedule.slot_of(now)
            state.size = float(loads.sizes[loads.times >= state.schedule.start_of(state.slot)].sum())
            state.size = None if math.isnan(state.size) else state.size
            state.is_judged = state.is_judged or before is None


def _fit(loads: Loads, zone: str, *, is_open: bool) -> tuple[float, Schedule, Volume | None] | None:
    """`is_open` says that more may come in the slot of the last load."""
    if not (found := learn_schedule(loads, zone)):
        return None
    schedule, misfit = found
    slots = ((on_its_clock(loads.times, zone) - schedule.offset) // schedule.period).astype(int)
    slots, firsts = np.unique(np.maximum.accumulate(slots), return_index=True)
    sizes = np.add.reduceat(loads.sizes, firsts)
    is_odd = np.bitwise_or.reduceat(loads.marks, firsts) & ODD_SIZE > 0
    is_sound = ~np.isnan(sizes) & (
        ~is_odd | np.isin(slots, _recurring(schedule, slots[is_odd & (sizes > 0)].tolist()))
    )
    is_sound[-1] &= not (is_open and schedule.is_in_parts)
    volume = learn_volume(schedule, slots[is_sound], sizes[is_sound])
    # A clock is taken to change only if that explains the loads clearly better.
    return (misfit + (volume.noise if volume else 0)) * (1.01 if zone else 1), schedule, volume


def _recurring(schedule: Schedule, odd: list[int]) -> list[int]:
    """What is odd at the same time in three weeks running, or at the end of two months, is part of the
    pattern.
    """
    week, known = 7 * schedule.slots_in_a_day, set(odd)
    weekly = [
        each - back * week for each in odd if {each - week, each - 2 * week} <= known for back in range(3)
    ]
    at_ends = {each: day for each in odd if calendars.places_at_month_end(day := schedule.day_of(each))}
    days = set(at_ends.values())
    return weekly + [
        each for each, day in at_ends.items() if any(27 <= abs(day - other) <= 33 for other in days)
    ]


def replay(loads: list[tuple[float, float | None]], until: float) -> list[Finding]:
    """Returns what would have been found while these loads came, each at the time when it would have been."""
    watcher, found = Watcher(), []
    for time, size in sorted((each for each in loads if each[0] <= until), key=lambda each: each[0]):
        # A load that comes at its very deadline is in time.
        found += watcher.look(time - 1e-3) + watcher.add_load(time, size)
    return found + watcher.look(until)
