"""How an arm has changed from its baseline. Only the same method, at the same points, is ever compared."""

from bisect import bisect_left
from dataclasses import dataclass, field
from datetime import date
from enum import IntEnum

from cards.clinical.arms import Arm, arms
from cards.clinical.measurements import Measurement, measurements, tape_volume
from cards.engine.case import Case
from cards.engine.options import Window
from fhir_mappings.facts.arm_measures import CM_FROM_WRIST, ELBOW_POINTS, SIDES
from fhir_mappings.fhir.dates import add_months

# The definition of lymphedema in Rochlin et al., doi:10.1001/jamasurg.2023.2414.
LYMPHEDEMA_PERCENT, LYMPHEDEMA_CM = 10, 2
# A change of 5% to under 10%, later than 3 months after surgery, predicts it: doi:10.1007/s10549-013-2655-2.
EARLY_PERCENT, EARLY_AFTER_MONTHS = 5, 3
# The PREVENT trial's trigger (NCT02167659), and the top of the score's normal range.
L_DEX_RISE, L_DEX_NORMAL = 6.5, 10

MEASUREMENT_WEIGHT_DAYS = Window("measurement_weight_days", 30)
OTHER = {"left": "right", "right": "left"}
_SWAPPED = "The other arm has grown, or the arms were swapped: check the entry."
# A baseline is sought among this many measurements before each of this many operations, to bound the work.
_MOST_BASELINES, _MOST_OPERATIONS = 10, 3


class Level(IntEnum):
    NO_RESULT = 0
    BELOW = 1
    EARLY = 2
    LYMPHEDEMA = 3


@dataclass(slots=True)
class Figures:
    """One arm against its baseline or, where there is none, against the other arm or the normal range."""

    percent: float | None = None  # of volume
    cm: dict[str, float] = field(default_factory=dict)  # more than the other arm, at each point
    l_dex: float | None = None
    volumes: tuple[float, float] | None = None  # of this arm in mL: now, and what it is compared with
    controls: tuple[float, float] | None = None  # the other arm in mL, or her weight in kg: now, and then
    by_weight: bool = False  # the change is adjusted for her weight, and not for the other arm
    fewer_points: bool = False  # the volumes are over only the points that both measurements have

    def __bool__(self) -> bool:
        return self.percent is not None or self.l_dex is not None or bool(self.cm)

    @property
    def widest(self) -> tuple[str, float] | None:
        return max(self.cm.items(), key=lambda item: item[1], default=None)

    @property
    def is_lymphedema(self) -> bool:
        return (self.percent or 0) >= LYMPHEDEMA_PERCENT or any(cm > LYMPHEDEMA_CM for cm in self.cm.values())


@dataclass(slots=True)
class Change:
    measurement: Measurement
    side: str | None  # None if neither the chart nor the measurement names one
    level: Level = Level.NO_RESULT
    before_surgery: bool = False
    baseline: Measurement | None = None
    preoperative: bool = False  # of the baseline. Otherwise her first measurement stands in for one
    figures: Figures = field(default_factory=Figures)  # against the baseline
    alone: Figures = field(default_factory=Figures)  # only where there is no preoperative baseline
    by_itself: bool = False  # `alone` decided the level
    note: str = ""

    @property
    def has_result(self) -> bool:
        """A baseline is not judged, but it does answer a report of swelling from before the operation."""
        return bool(self.level or (self.before_surgery and self.alone))

    @property
    def series(self) -> tuple[str, bool]:
        """A later result replaces this one only if it is of the same series."""
        return self.measurement.method, self.figures.percent is not None or self.alone.percent is not None

    @property
    def meets_the_papers_definition(self) -> bool | None:
        """None if it cannot be judged as the paper did: against the other arm and a preoperative baseline."""
        figures = self.figures
        if not (self.level and self.preoperative) or figures.by_weight:
            return None
        wide = [figures.cm[point] > LYMPHEDEMA_CM for point in ELBOW_POINTS if point in figures.cm]
        if any(wide) or (figures.percent or 0) >= LYMPHEDEMA_PERCENT:
            return True
        return False if figures.percent is not None or len(wide) == len(ELBOW_POINTS) else None


def changes(case: Case, arm: Arm, suspected: bool = False) -> list[Change]:
    """For each measurement of this arm, in date order.

    An arm with no recorded operation is judged with no baseline only if lymphedema is `suspected`.
    """
    if not measurements(case):
        return []
    if arm.side in SIDES:
        return _Comparison(case, arm, str(arm.side), suspected).changes()
    # The chart does not say which arm is at risk, so follow the one that has grown.
    either = (_Comparison(case, arm, side, suspected).changes() for side in SIDES)
    return max(either, key=_growth)


def _growth(found: list[Change]) -> tuple[float, ...]:
    latest = next((each for each in reversed(found) if each.level), None)
    if latest is None:
        return (0, len(found))
    figures = latest.figures or latest.alone
    return latest.level, figures.percent or 0, max(figures.cm.values(), default=0)


class _Comparison:
    def __init__(self, case: Case, arm: Arm, side: str, suspected: bool) -> None:
        self.case, self.arm, self.side = case, arm, side
        self.at_risk = bool(arm.done) or suspected
        self.operated = sorted(each.when.last for each in arm.done if each.when)
        self.began = sorted(each.when.first for each in arm.done if each.when)
        self.operation_days = list(dict.fromkeys(self.began))[:_MOST_OPERATIONS]
        others = [each for each in arms(case) if each.side != arm.side and each.has(OTHER[side])]
        self.control_until = min(map(_at_risk_from, others), default=date.max)

    def changes(self) -> list[Change]:
        found = []
        earlier: dict[str, list[Measurement]] = {}
        last: dict[str, Change] = {}
        for measurement in measurements(self.case):
            if any(each.side in (self.side, None) for each in measurement.measures):
                like = earlier.setdefault(measurement.method, [])
                change = self._change(measurement, like)
                if _mirrors(change, last.get(measurement.method)):
                    change.level, change.note = Level.NO_RESULT, _SWAPPED
                last[measurement.method] = change
                found.append(change)
                like.append(measurement)
        return found

    def _change(self, now: Measurement, like: list[Measurement]) -> Change:
        change = Change(now, self.side if self.arm.side or now.of(self.side) else None)
        # A measurement on the day of surgery is taken to be from before it.
        if now.day <= self.began[0] if self.began else self.arm.planned and not self.at_risk:
            change.before_surgery, change.alone = True, self._alone(now)
            return change
        self._find_baseline(change, like)
        if not change.preoperative:
            change.alone = self._alone(now)
        figures, alone = change.figures, change.alone
        if figures.is_lymphedema:
            change.level = Level.LYMPHEDEMA
        elif (figures.l_dex or 0) >= L_DEX_RISE or (
            (figures.percent or 0) >= EARLY_PERCENT and self._has_healed(now.day)
        ):
            change.level = Level.EARLY
        elif self.at_risk and (alone.is_lymphedema or (alone.l_dex or 0) > L_DEX_NORMAL):
            change.level, change.by_itself = Level.EARLY, True
        elif change.preoperative and self.arm.side and _seems_swapped(figures):
            change.note = _SWAPPED
        elif figures or alone:
            change.level = Level.BELOW
            if (figures.percent or 0) >= EARLY_PERCENT:
                change.note = "Swelling this soon after surgery may settle. Watch it at the next measurement."
        else:
            change.note = self._why_no_result(now, like)
        return change

    def _find_baseline(self, change: Change, like: list[Measurement]) -> None:
        """The last one before her first operation, or else before a later one, or else her first of all."""
        now = change.measurement
        before: list[Measurement] = []
        for day in (each for each in self.operation_days if each < now.day):
            end = bisect_left(like, True, key=lambda each: each.day > day)
            before += reversed(like[max(end - _MOST_BASELINES, 0) : end])
        compared = [(each, self._against(now, each)) for each in (*before, *like[:_MOST_BASELINES])]
        if usable := [(each, figures) for each, figures in compared if figures]:
            # A volume shows more of the arm than a point or two does.
            change.baseline, change.figures = min(
                usable, key=lambda pair: (pair[0] not in before, pair[1].percent is None)
            )
            change.preoperative = change.baseline in before

    def _against(self, now: Measurement, baseline: Measurement) -> Figures:
        side, other = self.side, OTHER[self.side]
        if now.kind == "l_dex":
            score, first = self._l_dex(now), self._l_dex(baseline)
            return Figures(l_dex=None if score is None or first is None else _exact(score - first))
        figures = Figures(by_weight=now.day > self.control_until)
        sides = (side,) if figures.by_weight else (side, other)
        values = [each.of(which) for which in sides for each in (now, baseline)]
        points = [point for point in values[0] if all(point in each for each in values)]
        a2, a1 = now.volume(side, points), baseline.volume(side, points)
        if figures.by_weight:
            u2, u1 = self._weight(now), self._weight(baseline)
        else:
            u2, u1 = now.volume(other, points), baseline.volume(other, points)
            if now.kind == "tape":
                own_now, own_then, other_now, other_then = values
                figures.cm = {
                    at: _exact((own_now[at] - other_now[at]) - (own_then[at] - other_then[at]))
                    for at in points
                }
        if a1 and a2 and u1 and u2:
            # Relative volume change, doi:10.1016/j.ijrobp.2010.01.001. Putting weight in the place of the other
            # arm has not been checked against a source.
            figures.percent, figures.volumes = _exact(100 * (a2 * u1 / (u2 * a1) - 1)), (a2, a1)
            figures.controls = u2, u1
            figures.fewer_points = any(
                (CM_FROM_WRIST.keys() & each).difference(points) for each in values if now.kind == "tape"
            )
        return figures

    def _alone(self, now: Measurement) -> Figures:
        if now.kind == "l_dex":
            return Figures(l_dex=self._l_dex(now))
        if now.day > self.control_until:
            return Figures()
        own, other = now.of(self.side), now.of(OTHER[self.side])
        points = [point for point in own if point in other]
        figures = Figures(cm={at: _exact(own[at] - other[at]) for at in points if now.kind == "tape"})
        if (a := now.volume(self.side, points)) and (u := now.volume(OTHER[self.side], points)):
            figures.percent, figures.volumes = _exact(100 * (a / u - 1)), (a, u)
        return figures

    def _l_dex(self, measurement: Measurement) -> float | None:
        """A score with no side is of the arm at risk, if only one is."""
        score = measurement.values.get((self.side, ""))
        is_the_only_one = self.arm in arms(self.case) and measurement.day <= self.control_until
        return measurement.values.get((None, "")) if score is None and is_the_only_one else score

    def _weight(self, measurement: Measurement) -> float | None:
        if typed := next((each.weight_kg for each in measurement.measures if each.weight_kg), None):
            return typed
        weights, days = self.case.chart.vitals["weight_kg"], self.case.window(MEASUREMENT_WEIGHT_DAYS)
        near = weights.nearest(measurement.day, lambda each: each.value, days)
        return float(near[-1].value or 0) if near else None  # a second weighing may correct the first

    def _has_healed(self, day: date) -> bool:
        last = [end for start, end in zip(self.began, self.operated, strict=True) if start < day][-1:]
        return day > add_months(last[0], EARLY_AFTER_MONTHS) if last else self.at_risk

    def _why_no_result(self, now: Measurement, like: list[Measurement]) -> str:
        if now.problems:
            return "Some of its numbers cannot be used."
        if now.kind == "l_dex":
            return "The score does not say which arm it is of."
        if now.day <= self.control_until:
            return "Both arms are needed, at the same points."
        if now.kind == "tape" and not tape_volume(now.of(self.side)):
            return "Both arms are at risk, so a volume or an L-Dex score is needed."
        if not like:
            return "Both arms are at risk, and there is no earlier measurement by this method."
        return "Both arms are at risk, so her weight is needed for this day and for a baseline like it."


def _at_risk_from(arm: Arm) -> date:
    """After this day the arm may swell too, so it is no longer a fair control for the other."""
    events = [*arm.done, *arm.lymphedema]
    if not events:
        return date.max if arm.planned else date.min  # its cancer may have been operated on elsewhere
    return min(each.date.first if each.date else date.min for each in events)


def _seems_swapped(figures: Figures) -> bool:
    if figures.percent is not None:
        return not figures.by_weight and figures.percent <= -LYMPHEDEMA_PERCENT
    return bool(figures.cm) and all(cm < -LYMPHEDEMA_CM for cm in figures.cm.values())


def _mirrors(now: Change, last: Change | None) -> bool:
    """Is this normal result the last, swollen, one with its arms swapped? If so, it must not end the referral."""
    if not last or last.level < Level.EARLY or now.level != Level.BELOW or now.figures.by_weight:
        return False
    # An arm that is simply back at its baseline is believed, since the last entry may have been the swapped one.
    if (now.figures.percent or 0) > -EARLY_PERCENT / 2:
        return False
    new, old = now.measurement.values, last.measurement.values
    pairs = [
        (value, old.get((side, at)), old.get((OTHER.get(side or ""), at)))
        for (side, at), value in new.items()
    ]
    gaps = [
        (abs(value - same), abs(value - opposite)) for value, same, opposite in pairs if same and opposite
    ]
    return sum(swapped for _, swapped in gaps) < sum(as_entered for as_entered, _ in gaps) / 2


def _exact(value: float) -> float:
    """Without the error of binary fractions, which would put 2,200 mL just over or under 110% of 2,000."""
    return round(value, 6)


def figure(value: float, *limits: float, sign: str = "+") -> str:
    """To one decimal, or more where that would seem to be at a limit which the value is not at."""
    digits = next((n for n in range(1, 6) if value in limits or round(value, n) not in limits), 6)
    return f"{value:{sign}z.{digits}f}"


def in_words(change: Change) -> str:
    """The figure that decided its level, for a headline."""
    figures = change.alone if change.by_itself or not change.figures else change.figures
    alone, widest = figures is change.alone, figures.widest
    if figures.l_dex is not None:
        if alone:
            return f"L-Dex {figure(figures.l_dex, L_DEX_NORMAL, sign='')}"
        return f"L-Dex {figure(figures.l_dex, L_DEX_RISE)} from baseline"
    against = "against the other arm" if alone else "from baseline"
    percent = figures.percent
    if widest and (percent is None or (widest[1] > LYMPHEDEMA_CM and percent < LYMPHEDEMA_PERCENT)):
        return f"circumference {figure(widest[1], LYMPHEDEMA_CM)} cm {against}"
    return (
        "" if percent is None else f"volume {figure(percent, EARLY_PERCENT, LYMPHEDEMA_PERCENT)}% {against}"
    )
