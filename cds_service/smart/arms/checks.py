"""Reasons to look at an entry again before it is saved. She can confirm any of them.

The limits are our own: wide enough for most real swelling, and narrow enough to catch a slipped digit.
"""

from collections.abc import Iterator
from statistics import median

from cards.clinical.arms import arms
from cards.clinical.measurements import Measurement, measurements
from cards.engine.case import Case
from cds_service.smart.arms.typed import fingerprint, unit_of
from cds_service.smart.session import NOT_YET_SAVED
from fhir_mappings.facts.arm_form import UNITS, Entry
from fhir_mappings.facts.arm_measures import CM_FROM_WRIST, ITEMS, NUMBERS, SIDES, Kind

_JUMP_SHARE = {"tape": 0.1, "volume": 0.2}  # since the last visit
_APART_SHARE = {"tape": 0.12, "volume": 0.25}  # between the arms, at a first visit
_OTHER_ARM_LARGER = {"tape": 0.05, "volume": 0.1}  # than the operated one, at a first visit
_REVERSED_SHARE = {"tape": 0.015, "volume": 0.03}  # a smaller difference between the arms is noise
_OUT_OF_LINE_CM = 2.5  # one point's difference between the arms, against that of the points beside it
_USUAL: dict[Kind, tuple[float, float]] = {"tape": (13, 50), "volume": (1000, 5500), "l_dex": (-15, 30)}
_L_DEX_JUMP = 15
_WEIGHT_JUMP_SHARE = 0.15

Pairs = dict[str, tuple[float, float]]  # left and right, by point


def cautions(before: Case, after: Case, entry: Entry, corrects: str) -> list[str]:
    """`after` is the chart as it would be once the entry is saved, and `corrects` is what the form showed."""
    kind = next((ITEMS[name][0] for name in entry.numbers if name in ITEMS), None)
    new = next(
        (each for each in measurements(after) if each.typed and (each.day, each.kind) == (entry.day, kind)),
        None,
    )
    found = []
    for old in measurements(before):
        if not old.typed or (old.day, old.kind) not in (entry.withdraws, (entry.day, kind)):
            continue
        name = f"the entry of {old.day} ({old.label})"
        # A save is sent again if its response was lost. Finding its own numbers is no conflict.
        is_repeat = new and (new.day, fingerprint(new)) == (old.day, fingerprint(old))
        if not entry.numbers:
            found.append(f"This removes {name}.")
        elif not is_repeat and corrects != f"{old.day}|{old.kind}|{fingerprint(old)}":
            found.append(f"This replaces {name}, which has other numbers.")
    if new and not new.typed[0].source.endswith(NOT_YET_SAVED):
        raise ValueError(
            "Another entry for that day was saved at a time later than now, so it cannot be replaced yet."
        )
    if new:
        like = [each for each in measurements(after) if each.method == new.method and each.values]
        last = next((each for each in reversed(like) if each.day < new.day), None)
        found += new.problems
        found += _unusual(new, last)
        if new.kind != "l_dex":
            found += _between_the_arms(after, new, last)
            found += _weight(after, new, last)
        found += _points_and_date(after, new, last, entry)
    return found


def _text(measurement: Measurement, value: float) -> str:
    if measurement.kind != "tape":
        return f"{value:,.5g} {NUMBERS[measurement.kind].unit}".strip()
    unit = unit_of(measurement)
    return f"{round(value / NUMBERS['tape'].units[unit], 2):g} {UNITS[unit]}"


def _name(measurement: Measurement, side: str | None, where: str) -> str:
    what = measurement.point_label(where).lower() if measurement.kind == "tape" else measurement.label
    return f"{(side or 'the').capitalize()} arm, {what}"


def _unusual(new: Measurement, last: Measurement | None) -> Iterator[str]:
    low, high = _USUAL[new.kind]
    for (side, where), value in new.values.items():
        then = last.values.get((side, where)) if last else None
        said = f"{_name(new, side, where)}: {_text(new, value)}"
        if last and then is not None:
            if abs(value - then) > (_L_DEX_JUMP if new.kind == "l_dex" else _JUMP_SHARE[new.kind] * then):
                yield f"{said}, but it was {_text(new, then)} on {last.day}. Check the digits."
        elif not low <= value <= high:
            yield f"{said} is unusual. Check the digits{' and the unit' * (new.kind == 'tape')}."


def _pairs(measurement: Measurement | None) -> Pairs:
    left, right = (measurement.of(side) if measurement else {} for side in SIDES)
    return {where: (left[where], right[where]) for where in left if where in right}


def _lean(pairs: Pairs, points: list[str]) -> float:
    """The share by which the left arm is the larger. The median is not moved by one slipped digit."""
    return median(pairs[at][0] / pairs[at][1] - 1 for at in points)


def _between_the_arms(case: Case, new: Measurement, last: Measurement | None) -> Iterator[str]:
    now, then, kind = _pairs(new), _pairs(last), new.kind
    if not now:
        return
    shared = [at for at in now if at in then]
    larger = "left" if _lean(now, shared or list(now)) > 0 else "right"
    if last and shared:
        was, lean = _lean(then, shared), _lean(now, shared)
        least = _REVERSED_SHARE[kind]
        # Swapping gives the same difference the other way round.
        if (
            was * lean < 0
            and min(abs(was), abs(lean)) >= least
            and abs(was + lean) < max(least, abs(was) / 2)
        ):
            yield f"The {larger} arm is now the larger, and on {last.day} it was the smaller. Are the arms swapped?"
        elif _is_spared(case, larger) and abs(lean - was) >= _OTHER_ARM_LARGER[kind] and abs(lean) > abs(was):
            yield f"It is the {larger} arm that has grown, which was not operated on. Are the arms swapped?"
    elif _is_spared(case, larger) and abs(_lean(now, list(now))) >= _OTHER_ARM_LARGER[kind]:
        yield f"The {larger} arm is much the larger, and her cancer is on the other side. Are the arms swapped?"

    # A point is judged by the ones beside it, net of the last visit where there is one.
    gaps = {
        at: left - right - (then[at][0] - then[at][1] if at in then else 0)
        for at, (left, right) in now.items()
    }
    along = sorted(now.keys() & CM_FROM_WRIST.keys(), key=CM_FROM_WRIST.__getitem__)
    for at, (left, right) in now.items():
        position = along.index(at) if at in along and len(along) > 2 else None
        start = None if position is None else min(max(position - 1, 0), len(along) - 3)
        beside = [] if start is None else [gaps[each] for each in along[start : start + 3]]
        out_of_line = beside and abs(gaps[at] - median(beside)) > _OUT_OF_LINE_CM
        if out_of_line or (at not in then and max(left, right) / min(left, right) - 1 > _APART_SHARE[kind]):
            where = new.point_label(at) if kind == "tape" else "Volume"
            yield f"{where}: the left arm is {_text(new, left)} and the right is {_text(new, right)}. Check both."


def _is_spared(case: Case, side: str) -> bool:
    return not any(arm.has(side) for arm in arms(case))


def _weight(case: Case, new: Measurement, last: Measurement | None) -> Iterator[str]:
    typed = new.typed[0].weight_kg
    known = [float(each.value) for each in case.chart.vitals["weight_kg"].latest_first() if each.value][:1]
    known += [each.weight_kg for each in (last.typed if last else ()) if each.weight_kg]
    if typed and known and abs(typed / known[-1] - 1) > _WEIGHT_JUMP_SHARE:
        yield f"Weight: {typed:.1f} kg, but it was {known[-1]:.1f} kg. Check the digits and the unit."


def _points_and_date(case: Case, new: Measurement, last: Measurement | None, entry: Entry) -> Iterator[str]:
    if last and new.kind == "tape" and _pairs(last).keys() - _pairs(new).keys():
        yield f"Some points that were measured on {last.day} are missing. Only the same points are compared."
    if new.kind == "l_dex":
        for side in SIDES:
            if new.of(side) and _is_spared(case, side):
                yield f"The score is for the {side} arm, and her cancer is on the other side. Are the arms swapped?"
    if entry.withdraws != (new.day, new.kind):
        operated = [each.when for arm in arms(case) for each in arm.done if each.when]
        if later := [when for when in operated if new.day <= when.first]:
            yield f"{new.day} counts as before her operation of {later[0].text}, so this may become her baseline."
