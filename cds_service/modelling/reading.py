"""Reads a site's table into a cohort. Each column is checked against the declaration of its fact."""

import re
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd

from cds_service.errors import UserError
from cds_service.files.tables import ROUNDED, WAS_ROUNDED, YES_NO, MissingColumns, Table, read_table
from cds_service.modelling.layouts import Layout
from fhir_mappings.facts.catalogue import ADULT_YEARS
from fhir_mappings.facts.fact import FACTS, Fact
from risk_models.fitting.cohort import Cohort
from risk_models.fitting.copies import copies_example
from risk_models.fitting.examples import ID_PREFIX

# Our own limits. Those on months are wide enough for any patient, and catch a column of days.
MONTHS = {"visit_months": (-12, 600), "follow_up_months": (0, 600)}
_IN_A_MONTH = {"months": 1, "days": 365.25 / 12, "years": 1 / 12}
_LABELLED = re.compile(r"[01]:[A-Za-z]")  # cBioPortal writes an outcome as 1:Recurred
ROWS_FOR_A_MEDIAN = 20
_UNKNOWN = dict.fromkeys(("unknown", "not reported", "declined"))


def read_cohort(layout: Layout, path: Path, headings: Mapping[str, str], needed: Sequence[str]) -> Cohort:
    """Rows that have the `needed` inputs and an outcome. Other columns may be absent or blank."""
    outcome, facts = layout.outcome, [FACTS[name] for name in layout.columns if name in FACTS]
    needed = [*needed, *outcome.times, outcome.column]
    # A time can be in days or years only if the user says so.
    in_units = {
        name: next((each for each in _units(name) if each in headings), name) for name in outcome.times
    }
    aliases = {"patient": "patient_id", "mrn": "patient_id"} | dict.fromkeys(outcome.headings, outcome.column)
    aliases |= {heading: fact.name for fact in facts for heading in fact.headings}
    required, optional = (
        [in_units.get(name, name) for name in names]
        for names in (["patient_id", *needed], [*layout.columns, "too_recent", "from_text"])
    )
    if unknown := sorted(headings.keys() - optional):
        raise UserError(f"--column {unknown[0]}: {layout.model.id} takes only {', '.join(optional)}")
    try:
        table = read_table(path, required, optional, aliases=aliases, headings=headings)
    except MissingColumns as error:
        raise UserError(
            f"{error}\nTo use a column under its own heading, give --column NAME=HEADING"
        ) from None
    if not len(table):
        raise UserError(f"{path} has a header and no rows")
    with table.checking():
        ids = table.names("patient_id")
        for row, id_ in enumerate(ids):
            if not id_ or ROUNDED.fullmatch(id_):  # either would make one patient of several
                table.refuse(row, "patient_id", WAS_ROUNDED if id_ else "names no patient")
        values = {
            name: _months(table, name, in_units[name])
            if name in in_units
            else _column(table, name, name in outcome.if_blank)
            for name in layout.columns[1:]
        }
        is_too_recent = table.flags("too_recent")
    marked = any(values.pop("synthetic")) or any(id.casefold().startswith(ID_PREFIX) for id in ids)

    rows = pd.DataFrame({"patient": pd.factorize(pd.Series(ids), sort=True)[0], **values})
    if outcome.by_visit:
        with table.checking():
            for name in ("follow_up_months", outcome.column):
                _require_same_on_each_visit(table, rows, name, in_units.get(name, name))
    synthetic = marked or copies_example(layout.model, outcome.column, rows.drop(columns="patient"))
    # Sorted, so that the order of the file's rows changes no split and no result.
    rows = rows.sort_values(list(dict.fromkeys(["patient", *outcome.times, *values])))
    digest = sha256(pd.util.hash_pandas_object(rows, index=False).to_numpy().tobytes()).hexdigest()[:12]

    horizon = None if outcome.by_visit else outcome.horizon_months
    cohort = Cohort(path.name, digest, synthetic, rows, outcome.column, horizon)
    # Among recent patients only the events are known yet, so keeping them would raise every risk.
    too_recent = pd.Series(is_too_recent, dtype=bool)[rows.index]
    cohort.leave_out(too_recent, "too recent for the outcome to be known")
    cohort.leave_out(cohort.rows.duplicated(), "repeating another row")
    cohort.leave_out(cohort.rows["age_years"].astype(float) < ADULT_YEARS, f"aged under {ADULT_YEARS}")
    for fact in filter(_is_measured, facts):
        value, limits = cohort.rows[fact.name].astype(float), f"{fact.low:g} to {fact.high:g}"
        cohort.leave_out((value < fact.low) | (value > fact.high), f"with {fact.name} outside {limits}")
    for name, level in outcome.excluded.items():
        cohort.leave_out(cohort.rows[name] == level, f"with {name} {level}, which the model does not cover")
    from_text = pd.Series(table.filled("from_text"))[cohort.rows.index]
    cohort.rows = cohort.rows.assign(recorded_race=cohort.rows["race"], from_text=from_text)
    cohort.rows = cohort.rows.fillna(dict(outcome.if_blank))
    cohort.require(needed)
    if horizon and (longest := cohort.rows["follow_up_months"].max()) < horizon:
        raise UserError(
            f"{cohort.file}: the outcome is at {horizon} months, and the longest follow_up_months is "
            f"{longest:g}. Check that it is in months, or add earlier patients"
        )
    cohort.rows["followed"] = cohort.rows["follow_up_months"] / horizon if horizon else 1.0
    return cohort


def _units(months: str) -> dict[str, float]:
    """The names of a column of months in each unit, and how many of that unit make a month."""
    return {months.replace("months", unit): count for unit, count in _IN_A_MONTH.items()}


def _months(table: Table, name: str, column: str) -> list[float | None]:
    count = _units(name)[column]
    values = table.numbers(column, *(count * limit for limit in MONTHS[name]))
    return [value and value / count for value in values]


def _is_measured(fact: Fact) -> bool:
    return fact.kind in ("number", "count") and not fact.choices


def _column(table: Table, name: str, blank_is_a_level: bool) -> list[Any]:
    if (fact := FACTS.get(name)) is None or fact.kind == "boolean":
        # Beside a third level, such as "unknown", a model takes yes and no as names of levels too.
        meant = YES_NO | {text: text[0] == "1" for text in set(table.texts(name)) if _LABELLED.match(text)}
        named = {text: "yes" if said else "no" for text, said in meant.items()}
        return table.choices(name, {**(named if blank_is_a_level else meant), **_UNKNOWN}, "yes or no")
    if _is_measured(fact):
        return _measurements(table, fact)
    if fact.kind == "count" and not fact.spellings:
        # An answer beyond the ends of a scale means that the whole column is on another scale.
        return table.numbers(name, fact.low, fact.high)
    meanings = {text: each for each in fact.choices for text in (str(each), *fact.spellings.get(each, ()))}
    if fact.choices.keys() == {"positive", "negative"}:
        meanings |= {text: "positive" if said else "negative" for text, said in YES_NO.items()}
    if "+" in meanings and "+" in table.texts(name):  # beside a plus, a dash is a result and not a blank
        meanings["-"] = "negative"
    return table.choices(name, meanings | _UNKNOWN, f"one of {', '.join(map(str, fact.choices))}")


def _measurements(table: Table, fact: Fact) -> list[float | None]:
    """A stray value costs only its row. A column in another unit is refused, and its median gives it away."""
    values = table.numbers(fact.name, fact.low, fact.high, refuse_outside=False)
    if len(recorded := [value for value in values if value is not None]) < ROWS_FOR_A_MEDIAN:
        return values
    middle, limits = median(recorded), (fact.low, fact.high, "another unit")
    for low, high, mistaken_unit in (limits, fact.usual_median or limits):
        if not low <= middle <= high:
            raise UserError(
                f"{table.path}, column {fact.name}: the median is {middle:g}, which looks like "
                f"{mistaken_unit}. Convert the column to {fact.unit or 'a count'}"
            )
    return values


def _require_same_on_each_visit(table: Table, rows: pd.DataFrame, name: str, column: str) -> None:
    values = rows[name].astype(float)
    for row in rows.index[values.notna() & (values != values.groupby(rows["patient"]).transform("first"))]:
        table.refuse(row, column, "differs from this patient's earlier rows. It must be the same on each")
