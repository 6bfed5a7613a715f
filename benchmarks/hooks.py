"""Server CPU for one hook call over HTTP, beside three peers, with authentication off on all sides.

    python -m benchmarks.hooks --peer PEERS_PYTHON

onco-cds runs every model, and returns, logs and durably records a card. Servers take turns, one call at a
time on a kept-alive connection, rotating through different patients. Each figure is a median of rounds.
"""

import argparse
import tempfile
import time
from contextlib import ExitStack, closing
from itertools import cycle
from pathlib import Path
from statistics import median

from benchmarks.calls import ONCO_CDS, PATH, Server, against, call, free_port, request_body, running, table

SIZES = (15, 300, 3000)
OURS = "onco-cds"
PEERS = {
    "healthchain": "HealthChain 0.16 on raw dicts",
    "usual": "FastAPI with fhir.resources",
    "floor": "The floor: FastAPI with slim msgspec structs",
}
TARGETS = {15: "usual", 300: "healthchain", 3000: "healthchain"}  # at most half of this peer's CPU
_PATIENTS = 20


def one_round(server: Server, path: str, bodies: list[bytes], seconds: float) -> tuple[float, int]:
    """CPU milliseconds for each call, and the cards returned."""
    with closing(server.connect()) as connection:
        cards = call(connection, bodies[-1], path)
        before, stop = server.cpu_seconds(), time.monotonic() + seconds
        for calls, body in enumerate(cycle(bodies), 1):
            cards += call(connection, body, path)
            if calls >= 3 and time.monotonic() > stop:
                break
        return (server.cpu_seconds() - before) / calls * 1000, cards


def measure(peer: Path, seconds: float, rounds: int) -> dict[str, dict[int, float]]:
    with tempfile.TemporaryDirectory(prefix="onco-cds-bench-") as work, ExitStack() as stack:
        servers = {}
        for name in (OURS, *PEERS):
            start = [*ONCO_CDS, "serve", "--dev", "--port"]
            if name != OURS:
                start = [peer, "-P", Path(__file__).with_name("peers.py"), name]
            port = free_port()
            servers[name] = stack.enter_context(running([*start, port], port, Path(work, name)))
        costs: dict[str, dict[int, float]] = {name: {} for name in servers}
        returned = 0
        for size in SIZES:
            bodies = [request_body(size, seed) for seed in range(_PATIENTS)]
            timed: dict[str, list[float]] = {name: [] for name in servers}
            for length in (seconds / 4, *[seconds] * rounds):
                for name, server in servers.items():
                    cost, cards = one_round(server, "/cds" * (name == "healthchain") + PATH, bodies, length)
                    timed[name].append(cost)
                    returned += cards * (name == OURS)
            for name, (_warm_up, *rest) in timed.items():
                costs[name][size] = median(rest)
        if (recorded := servers[OURS].cards_recorded()) != returned:
            raise SystemExit(f"onco-cds returned {returned:,} cards and recorded {recorded:,}")
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peer", type=Path, required=True, help="a Python that has benchmarks/peers.txt")
    parser.add_argument("--seconds", type=float, default=3, help="for each server, size and round")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    costs = measure(args.peer, args.seconds, args.rounds)

    sizes = [f"{size:,}" for size in SIZES]
    rows = (
        [PEERS.get(name, name), *(f"{cost:.2f}" for cost in each.values())] for name, each in costs.items()
    )
    table(["CPU ms for each call, by prefetch resources", *sizes], *rows)
    ratios = []
    for name, title in PEERS.items():
        row = [title]
        for size in SIZES:
            ratio = costs[OURS][size] / costs[name][size]
            row.append(f"{ratio:.2f}" + (f" ({against(ratio, 0.5)})" if TARGETS[size] == name else ""))
        ratios.append(row)
    table(["onco-cds as a multiple of", *sizes], *ratios)


if __name__ == "__main__":
    main()
