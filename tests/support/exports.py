"""Export folders for tests, and the results of screening them."""

import csv
import gzip
import json
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from tests.support import builders as b

FILES = ["RiskAssessment.ndjson", "Task.ndjson", "assessments.ndjson", "report.html", "worklist.csv"]
SEARCHED = (
    *("Condition", "DiagnosticReport", "MedicationAdministration", "MedicationDispense", "MedicationRequest"),
    *("MedicationStatement", "Observation", "Procedure", "QuestionnaireResponse", "ServiceRequest"),
)


def named(patient, resources):
    """A chart from the builders, which all say p1, as this patient's."""
    text = json.dumps(resources).replace('"Patient/p1"', f'"Patient/{patient}"')
    return json.loads(text.replace('"id": "p1"', f'"id": "{patient}"'))


def after_dissection(patient, **details):
    """A month after axillary dissection: she needs lymphedema surveillance."""
    cancer = b.condition(b.LEFT_BREAST_CANCER, b.ago(60), id=f"{patient}-cancer")
    chart = [
        b.patient(**details),
        cancer,
        b.weight(71, b.ago(35)),
        b.height(163, b.ago(35)),
        b.procedure(b.ALND, b.ago(30), cancer, id=f"{patient}-dissection"),
    ]
    return named(patient, chart)


def on_anastrozole(patient, *more, **details):
    cancer = b.condition(b.LEFT_BREAST_CANCER, b.ago(500))
    return named(patient, [b.patient(**details), cancer, b.prescription(b.ANASTROZOLE, b.ago(400)), *more])


def without_cancer(patient):
    return named(patient, [b.patient(), b.condition(b.sct("73595000"), b.ago(9)), b.weight(80, b.ago(9))])


def mrn(value):
    return [{"type": b.coded("http://terminology.hl7.org/CodeSystem/v2-0203", "MR"), "value": value}]


def ndjson(resources):
    return "".join(json.dumps(each) + "\n" for each in resources)


def by_type(resources):
    found = defaultdict(list)
    for resource in resources:
        found[resource["resourceType"]].append(resource)
    return found


def write_export(folder, resources, *, manifest=True, leave_out=(), **extra):
    """A file for each type. The manifest says that the types with no resources were exported too."""
    folder.mkdir(parents=True, exist_ok=True)
    types = {kind: [] for kind in (*SEARCHED, "Medication") if manifest} | by_type(resources)
    output = []
    for kind, some in types.items():
        if kind not in leave_out:
            (folder / f"{kind}.ndjson").write_text(ndjson(some))
            output.append({"type": kind, "url": f"https://ehr.example.org/{kind}", "count": len(some)})
    if manifest:
        whole = {"transactionTime": f"{b.TODAY}T02:00:00Z", "output": output, "error": []} | extra
        (folder / "manifest.json").write_text(json.dumps(whole, indent=2))
    return folder


def deletion(*urls):
    entries = [{"request": {"method": "DELETE", "url": url}} for url in urls]
    return {"resourceType": "Bundle", "type": "transaction", "entry": entries}


def smart_fetch(folder, name, resources, *, since=False, deleted=()):
    """One numbered export, laid out as smart-fetch 1.0 does it."""
    types = ["Patient", "Condition", "Procedure", "MedicationRequest", "Observation"]
    (folder / name / "deleted").mkdir(parents=True)
    (folder / ".metadata").write_text('{"kind": "managed"}')
    filters = {kind: [] for kind in types}
    filters["Observation"] = ["category=social-history,vital-signs,imaging,laboratory,survey,exam"]
    metadata = {"kind": "output", "filters": filters, "done": dict.fromkeys(types, f"{b.TODAY}T00:00:00Z")}
    (folder / name / ".metadata").write_text(json.dumps(metadata | {"sinceResources": types * since}))
    for kind, some in by_type(resources).items():
        (folder / name / f"{kind}.001.ndjson.gz").write_bytes(gzip.compress(ndjson(some).encode()))
        (folder / f"{kind}.{name[:3]}.ndjson.gz").symlink_to(f"{name}/{kind}.001.ndjson.gz")
    (folder / name / "deleted/Bundle.ndjson").write_text(ndjson(deletion(url) for url in deleted))


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def is_tidy(out):
    """The output folder holds the results of one run, and nothing else."""
    current = out / ".onco-cds-current"
    return {path.name for path in out.iterdir()} == {*FILES, current.name, str(current.readlink())}


def start_screen(source, out, *options, program=("-m", "cds_service"), **popen):
    command = [
        sys.executable,
        *program,
        "screen",
        source,
        "--out",
        out,
        "--as-of",
        b.TODAY,
        *options,
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(list(map(str, command)), **pipes | popen)


@dataclass
class Screened:
    code: int
    out: str
    err: str
    folder: Path

    def resources(self, name):
        return [json.loads(line) for line in (self.folder / f"{name}.ndjson").read_text().splitlines()]

    @property
    def cohort(self):
        return [line["patient"] for line in self.resources("assessments")]

    @property
    def rows(self):
        return read_csv(self.folder / "worklist.csv")

    def actions(self, patient):
        return {row["action"] for row in self.rows if row["patient"] == patient}

    def assessment(self, patient, model):
        (line,) = (each for each in self.resources("assessments") if each["patient"] == patient)
        (found,) = (each for each in line["assessments"] if each["model"] == model)
        return found

    def knows_chemotherapy(self, patient):
        """Only complete Procedures and MedicationRequests can say that there was none."""
        return self.assessment(patient, "lymphedema-postop")["inputs"]["chemotherapy"]["value"] is False
