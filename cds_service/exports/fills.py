"""A pharmacy's CSV of fills, standing in for the MedicationDispense that many EHRs do not export."""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from datetime import date
from difflib import get_close_matches
from pathlib import Path

from cds_service.console import counted, printable
from cds_service.errors import UserError
from fhir_mappings.chart.ownership import own_patients
from fhir_mappings.chart.record import Record
from fhir_mappings.facts.catalogue import ENDOCRINE
from fhir_mappings.fhir.resources import CodeableConcept, Coding, MedicationDispense, Quantity, Reference
from fhir_mappings.readers.person import record_numbers
from fhir_mappings.terminology.codes import RXNORM, Codes
from fhir_mappings.terminology.drug_names import ENDOCRINE_NAMES, is_a_name

SOURCE_PREFIX = "MedicationDispense/pharmacy-csv-"  # of the fills' ids, which no server knows

_NDC = "http://hl7.org/fhir/sid/ndc"
_ALIASES = {
    **dict.fromkeys(("patient", "fhir_id"), "patient_id"),
    **dict.fromkeys(("record_number", "medical_record_number"), "mrn"),
    **dict.fromkeys(("drug_name", "medication", "rxnorm", "rxcui"), "drug"),
    **dict.fromkeys(("date", "filled", "date_filled", "dispense_date", "dispensed"), "fill_date"),
    **dict.fromkeys(("days", "day_supply", "days_supplied"), "days_supply"),
}
_NOT_COLLECTED = re.compile(
    r"revers|cancel|reject|denied|declin|return|void|error|abandon|\bnot\b|\bun(claimed|collected|paid)"
    r"|hold|pending|progress|prepar|ready|waiting|stopped",
    re.I,
)
_AS_NUMBER = re.compile(r"(\d+|\d{1,3}(?:[,.\s]\d{3})+)(?:[.,]00?)?")
_SYSTEMS_SHOWN = 8

_OTHER = "another-prescription"  # in place of an ingredient. It shows that her pharmacy is in the file

Fill = tuple[str, date | None, float | None]  # ingredient, day and days' supply
Seen = tuple[str, bool]  # an identifier's system, and whether the file has its value as an mrn


@dataclass(frozen=True, slots=True)
class Fills:
    by_id: dict[str, list[Fill]]
    by_mrn: dict[str, list[Fill]]
    codings: dict[str, Coding]
    as_of: date | None
    mrn_system: str

    def add_to(self, record: Record) -> Record | None:
        """None if the file has no fill for this patient, whose supply then stays as unknown as it was."""
        owned = own_patients(record)
        fills = {fill for id_ in (record.patient_id, *owned.other_ids) for fill in self.by_id.get(id_, ())}
        for patient in (owned.patient, *owned.retired):
            for number in record_numbers(patient, self.mrn_system):
                fills.update(self.by_mrn.get(_plain(number), ()))
        if not fills:
            return None
        dispensed = [
            MedicationDispense(
                id=f"{SOURCE_PREFIX.partition('/')[2]}{drug}-{day}-{days or 0:g}",
                subject=Reference(reference=f"Patient/{record.patient_id}"),
                status="completed",
                medication_codeable_concept=CodeableConcept(text=drug)
                if drug == _OTHER
                else CodeableConcept(coding=(self.codings[drug],)),
                when_handed_over=day.isoformat() if day else "",
                days_supply=Quantity(value=days, code="d"),
            )
            for drug, day, days in fills
        ]
        return replace(
            record,
            resources=[*record.resources, *dispensed],
            complete=record.complete | {"MedicationDispense"},
            fills_as_of=min(filter(None, (record.fills_as_of, self.as_of)), default=None),
        )

    def systems_of(self, record: Record) -> set[Seen]:
        """The systems of her identifiers, to help a site whose fills match nobody."""
        if not self.by_mrn:
            return set()
        owned = own_patients(record)
        return {
            (each.system, _plain(each.value) in self.by_mrn)
            for patient in (owned.patient, *owned.retired)
            for each in patient.identifier
            if each.system and each.value
        }

    def unmatched(self, seen: Counter[Seen]) -> str:
        """What to say when no patient has a fill. It names systems, and never a patient's number."""
        text = "No patient in the cohort has an endocrine fill in the file of fills. Check its patient_id or mrn."
        if not self.by_mrn:
            return text
        if self.mrn_system:
            text += f" Record numbers are read from {self.mrn_system}, as the setting mrn_system says."
        else:
            text += " A record number must be typed MR, unless the setting mrn_system names its system."
        systems = {system for system, _ in seen}
        shown = []
        for system in sorted(systems, key=lambda each: (-seen[each, True], -seen[each, False], each)):
            matches = seen[system, True]
            shown.append(system[:200] + (f" (matches {counted(matches, 'patient')})" if matches else ""))
        listed = printable(", ".join(shown[:_SYSTEMS_SHOWN])) or "none"
        return f"{text} The cohort's identifier systems: {listed}."


def read_fills(path: Path, as_of: date | None, today: date, codes: Codes, mrn_system: str) -> Fills:
    """Without `as_of`, the file is taken to end at its latest fill: an old file must not look like a gap."""
    from cds_service.files.tables import ROUNDED, WAS_ROUNDED, read_table

    table = read_table(
        path, ["drug", "fill_date", "days_supply"], ["patient_id", "mrn", "status"], aliases=_ALIASES
    )
    if not table.cells.keys() & {"patient_id", "mrn"}:
        raise UserError(f"{path} needs a column patient_id (the FHIR id) or mrn.")
    with table.checking():
        days, supplies = table.dates("fill_date"), table.numbers("days_supply", -1000, 1000)
        ids, numbers, drugs, statuses = map(table.names, ("patient_id", "mrn", "drug", "status"))
        ingredients = {}
        for drug in dict.fromkeys(drugs):
            try:
                ingredients[drug] = _ingredient(drug, codes)
            except ValueError as error:
                table.refuse(drugs.index(drug), "drug", str(error))
        by_id, by_mrn = defaultdict(list), defaultdict(list)
        for row, drug in enumerate(drugs):
            if (ingredient := ingredients.get(drug)) and not _NOT_COLLECTED.search(statuses[row]):
                for column, text in (("patient_id", ids[row]), ("mrn", numbers[row])):
                    if ROUNDED.fullmatch(text):
                        table.refuse(row, column, WAS_ROUNDED)
                number = _plain(numbers[row])
                if not ids[row] and not number:
                    table.refuse(row, "mrn" if "mrn" in table.cells else "patient_id", "names no patient")
                fill = ingredient, days[row], supplies[row]
                if ids[row]:
                    by_id[ids[row].removeprefix("Patient/")].append(fill)
                if number:
                    by_mrn[number].append(fill)
    others: dict[
        tuple[str, str], tuple[date, date]
    ] = {}  # each patient's first and last fill of another drug
    for row, drug in enumerate(drugs):
        # A bare code that we do not know is not certain to be another drug.
        is_other = not ingredients[drug] and is_a_name(drug) and not _NOT_COLLECTED.search(statuses[row])
        if is_other and (day := days[row]) and day <= today:
            first, last = others.get((ids[row], numbers[row]), (day, day))
            others[ids[row], numbers[row]] = min(first, day), max(last, day)
    for (id_, number), span in others.items():
        for index, key in ((by_id, id_.removeprefix("Patient/")), (by_mrn, _plain(number))):
            if key:
                index[key] += [(_OTHER, each, None) for each in span]
    codings = {
        name: Coding(system=system, code=code)
        for code, systems in codes.index.items()
        for system, concepts in systems.items()
        for name in concepts.intersection(ENDOCRINE)
    }
    # One booked refill, or one mistyped year, says nothing about how recent the file is.
    latest = max((day for day in days if day and day <= today), default=None)
    return Fills(dict(by_id), dict(by_mrn), codings, as_of or latest, mrn_system)


def _plain(number: str) -> str:
    """A spreadsheet drops leading zeros, and may add thousands separators or a decimal point."""
    number = unicodedata.normalize("NFKC", number).strip()
    if as_number := _AS_NUMBER.fullmatch(number):
        number = re.sub(r"\D", "", as_number[1])
    return number.lstrip("0").casefold()


def _ingredient(drug: str, codes: Codes) -> str | None:
    """None for some other drug. A skipped fill would look like a gap, so an unclear drug is an error."""
    if coded := (codes.lookup(RXNORM, drug) | codes.lookup(_NDC, drug)).intersection(ENDOCRINE):
        return min(coded)
    words = re.findall(r"[a-z]{3,}", drug[:200].lower())
    if not words and not re.fullmatch(r"[1-9]\d{0,6}", drug):
        raise ValueError("is not a drug's name or RxNorm code")
    for word in words:
        # Pharmacy systems cut names short, and people write anastrazole.
        cut_short = [name for name in ENDOCRINE_NAMES if len(word) >= 6 and name.startswith(word)]
        if like := cut_short or get_close_matches(word, ENDOCRINE_NAMES, n=1, cutoff=0.87):
            return ENDOCRINE_NAMES[like[0]]
    return None
