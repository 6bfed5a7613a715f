"""`onco-cds screen`, as a whole process: against DuckDB, on one and two workers, and on ten times the data.

    python -m benchmarks.screening --peer PYTHON_WITH_DUCKDB                  # 1 GB; 0.5 against 5 GB
    python -m benchmarks.screening --peer PYTHON_WITH_DUCKDB --patients 800 --largest 1000

Runs alternate, and each figure is a median. The files are in the page cache for both sides.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.data import AS_OF, COHORT_EVERY, write_export

# Only extraction: the cohort's rows with a code of interest, in the few columns that a model would read.
# It is given each file's type and schema, one reference form and only the codes that the data uses.
DUCKDB = """
import sys, duckdb
folder, threads = sys.argv[1:]
db = duckdb.connect(config={"threads": threads, "preserve_insertion_order": False})
CODE = "STRUCT(coding STRUCT(code VARCHAR)[])"
def read(kind, **columns):
    columns["subject"] = "STRUCT(reference VARCHAR)"
    return f"read_json('{folder}/{kind}.ndjson', format='newline_delimited', columns={columns})"
db.execute(f'''CREATE TEMP TABLE cohort AS SELECT DISTINCT subject.reference AS patient
    FROM {read("Condition", code=CODE)} WHERE code.coding[1].code IN ('254837009', 'C43.59')''')
people = read("Patient", id="VARCHAR", gender="VARCHAR", birthDate="VARCHAR")
rows = db.execute(f"SELECT * FROM {people} WHERE 'Patient/' || id IN (FROM cohort)").fetchall()
patients = len(rows)
for kind, code, more, codes in [
    ("Observation", "code",
     {"effectiveDateTime": "VARCHAR", "valueQuantity": "STRUCT(value DOUBLE, code VARCHAR)",
      "valueCodeableConcept": CODE},
     ("29463-7", "8302-2", "21889-1", "16112-5", "16113-3", "44648-4", "21893-3", "92839-0", "44660-9",
      "86667-3")),
    ("Procedure", "code", {"performedDateTime": "VARCHAR"}, ("234254000", "396487001", "392021009")),
    ("MedicationRequest", "medicationCodeableConcept", {"authoredOn": "VARCHAR"}, ("199224",)),
    ("MedicationDispense", "medicationCodeableConcept", {"whenHandedOver": "VARCHAR"}, ("199224",)),
]:
    rows += db.execute(f'''SELECT * FROM {read(kind, **{code: CODE}, **more)}
        WHERE {code}.coding[1].code IN {codes} AND subject.reference IN (FROM cohort)''').fetchall()
print(patients, len(rows))
"""

# A child's peak memory starts from its parent's, so a small process does the measuring.
MEASURE = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
out = subprocess.run(sys.argv[1:], check=True, stdout=subprocess.PIPE, text=True).stdout
wall = time.perf_counter() - start
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
print(json.dumps([used.ru_utime + used.ru_stime, wall, peak, out]))
"""


class Cost(NamedTuple):
    cpu: float  # seconds, workers included
    wall: float
    peak_mb: float  # of the largest process
    output: str


def measure(commands: dict[str, list[object]], repeats: int) -> dict[str, Cost]:
    runs: dict[str, list[Cost]] = {name: [] for name in commands}
    # Both sides keep their bytecode, as installed programs do. The first round writes it, and is not counted.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    for _ in range(repeats + 1):
        for name, command in commands.items():
            measured = [sys.executable, "-S", "-c", MEASURE, *map(str, command)]
            done = subprocess.run(measured, capture_output=True, text=True, env=environment)
            if done.returncode:
                sys.exit(f"{name} failed:\n{done.stderr}")
            runs[name].append(Cost(*json.loads(done.stdout)))
    costs = {}
    for name, (_warm_up, *timed) in runs.items():
        cpu, wall, peak, output = zip(*timed, strict=True)
        cost = costs[name] = Cost(median(cpu), median(wall), max(peak), output[0])
        print(f"| {name} | {cost.cpu:.2f} | {cost.wall:.2f} | {cost.peak_mb:.0f} |", flush=True)
    return costs


def export(work: Path, patients: int) -> tuple[Path, str]:
    folder = work / str(patients)
    write_export(folder, patients)
    return folder, f"{sum(path.stat().st_size for path in folder.iterdir()) / 1e9:.2f} GB"


def screen(folder: Path, workers: int) -> list[object]:
    options = ["--out", folder.parent / "out", "--as-of", AS_OF, "--workers", workers]
    return [sys.executable, "-m", "cds_service", "screen", folder, *options]


def against_duckdb(work: Path, peer: Path, patients: int, repeats: int) -> list[str]:
    folder, size = export(work, patients)
    commands = {f"screen, {size}, workers={n}": screen(folder, n) for n in (1, 2)}
    commands |= {f"DuckDB, {size}, threads={n}": [peer, "-c", DUCKDB, folder, n] for n in (1, 2)}
    one, two, *peers = measure(commands, repeats).values()
    screened = len((work / "out/assessments.ndjson").read_bytes().splitlines())
    if not screened == int(peers[0].output.split()[0]) == -(-patients // COHORT_EVERY):
        sys.exit("screen and DuckDB found different cohorts")
    shutil.rmtree(folder)
    best = min(cost.cpu for cost in peers)
    return [
        f"CPU against DuckDB's best: {one.cpu / best:.2f} on one worker, {two.cpu / best:.2f} on two "
        "(target: at most 1.5)",
        f"Two workers against one: {one.wall / two.wall:.2f} times as fast (target: at least 1.6)",
    ]


def tenfold(work: Path, patients: int, repeats: int) -> list[str]:
    exports = [export(work, patients // 10), export(work, patients)]
    commands = {f"screen, {size}, workers=2": screen(folder, 2) for folder, size in exports}
    small, large = measure(commands, repeats).values()
    return [
        f"Ten times the export: {large.wall / small.wall:.1f} times as long (target: at most 11)",
        f"Largest process: {large.peak_mb:.0f} MB (target: under 500)",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peer", type=Path, required=True, help="a Python that has duckdb")
    parser.add_argument("--patients", type=int, default=8000, help="for the comparison (8,000 make 1 GB)")
    parser.add_argument("--largest", type=int, default=40000, help="patients for the tenfold run; 0 skips it")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    print("| Run | CPU s | Wall s | Peak MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="onco-cds-bench-") as work:
        ratios = against_duckdb(Path(work), args.peer, args.patients, args.repeats)
        if args.largest:
            ratios += tenfold(Path(work), args.largest, min(args.repeats, 3))
    print("", *ratios, sep="\n")


if __name__ == "__main__":
    main()
