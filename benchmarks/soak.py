"""One worker under a steady load of RS384-signed calls of 300 resources, and then one 20 MB request.

    python -m benchmarks.soak [--seconds 300]

Calls leave on a timetable, and each is timed from when it was due, so a stall counts against every call that
it delays. The load comes from this process, on the same machine.
"""

import argparse
import json
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPException
from pathlib import Path
from statistics import median
from uuid import uuid4

from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

from benchmarks.calls import (
    ONCO_CDS,
    PATH,
    Server,
    against,
    call,
    free_port,
    percentile,
    request_body,
    running,
    table,
)

ISSUER = "urn:benchmark:ehr"
_PATIENTS = 200
_LARGE_BYTES = 20e6
_LARGE_PHASE_SECONDS = 5
_IDLE_SECONDS = 60  # as a proxy does: the server closes a connection that has been idle for 75


@dataclass
class Load:
    milliseconds: list[float] = field(default_factory=list)
    memory_mb: list[float] = field(default_factory=list)  # once a second
    errors: list[str] = field(default_factory=list)
    cards: list[int] = field(default_factory=list)


def sign(key: RSAKey, server: Server) -> str:
    now = int(time.time())
    claims = {"iss": ISSUER, "aud": f"http://127.0.0.1:{server.port}{PATH}", "jti": str(uuid4())}
    header = {"alg": "RS384", "typ": "JWT", "kid": key.kid}
    return jwt.encode(header, claims | {"iat": now, "exp": now + 60}, key, ["RS384"])


def steady(server: Server, key: RSAKey, bodies: list[bytes], rate: int, seconds: float) -> Load:
    load, own, connections = Load(), threading.local(), []

    def connect() -> None:
        own.connection, own.used = server.connect(), time.perf_counter()
        connections.append(own.connection)

    def send(body: bytes, token: str, due: float) -> None:
        if due - own.used > _IDLE_SECONDS:
            own.connection.close()  # the next request opens it again
        own.used = due
        try:
            load.cards.append(call(own.connection, body, token=token))
        except (OSError, HTTPException, RuntimeError) as error:
            load.errors.append(repr(error))
            own.connection.close()
        load.milliseconds.append((time.perf_counter() - due) * 1000)

    with ThreadPoolExecutor(64, initializer=connect) as pool:
        start, sent = time.perf_counter() + 0.1, []
        for number in range(round(rate * seconds)):
            token, due = sign(key, server), start + number / rate
            if number % rate == 0:
                load.memory_mb.append(server.memory_mb())
            time.sleep(max(due - time.perf_counter(), 0))
            sent.append(pool.submit(send, bodies[number % len(bodies)], token, due))
    for future in sent:
        future.result()
    for connection in connections:
        connection.close()
    return load


def send_large(server: Server, key: RSAKey, body: bytes) -> tuple[int, float]:
    time.sleep(1)
    with closing(server.connect()) as connection:
        start = time.perf_counter()
        return call(connection, body, token=sign(key, server)), (time.perf_counter() - start) * 1000


def configure(folder: Path, port: int, key: RSAKey) -> Path:
    (folder / "jwks.json").write_text(json.dumps(KeySet([key]).as_dict(private=False)))
    (folder / "settings.toml").write_text(
        f'public_url = "http://127.0.0.1:{port}"\nstate_dir = "state"\n[[ehr]]\nid = "benchmark"\n'
        f'issuer = "{ISSUER}"\njwks_file = "jwks.json"\nfhir_base = "http://127.0.0.1:{port}"\n'
        "prefetch_only = true\n"
    )
    return folder / "settings.toml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--rate", type=int, default=100, help="calls a second")
    args = parser.parse_args()
    key, port = RSAKey.generate_key(2048, auto_kid=True), free_port()
    bodies = [request_body(300, seed) for seed in range(_PATIENTS)]
    large = request_body(round(_LARGE_BYTES / len(request_body(3000)) * 3000), _PATIENTS)
    with tempfile.TemporaryDirectory(prefix="onco-cds-bench-") as work:
        command = [*ONCO_CDS, "serve", "--config", configure(Path(work), port, key), "--port", port]
        with running(command, port, Path(work)) as server, ThreadPoolExecutor(1) as aside:
            warm_up = steady(server, key, bodies, args.rate, 1)
            before = server.cpu_seconds()
            load = steady(server, key, bodies, args.rate, args.seconds)
            cpu_ms = (server.cpu_seconds() - before) / len(load.milliseconds) * 1000
            pending = aside.submit(send_large, server, key, large)
            beside = steady(server, key, bodies, args.rate, _LARGE_PHASE_SECONDS)
            large_cards, large_ms = pending.result()
            returned = sum(warm_up.cards + load.cards + beside.cards) + large_cards
            recorded = server.cards_recorded()

    errors = warm_up.errors + load.errors + beside.errors
    p99, stall = percentile(load.milliseconds, 0.99), max(beside.milliseconds)
    memory = " / ".join(f"{load.memory_mb[(len(load.memory_mb) - 1) * n // 4]:.0f}" for n in range(5))
    table(
        [f"{args.rate} signed calls a second for {args.seconds:g} s", "Measured", "Target"],
        ["Median, ms", f"{median(load.milliseconds):.1f}", ""],
        ["p99, ms", f"{p99:.1f}", against(p99, 50)],
        ["Slowest, ms", f"{max(load.milliseconds):.0f}", ""],
        ["Server CPU for each call, ms", f"{cpu_ms:.1f}", ""],
        ["Errors", len(errors), against(len(errors), 0)],
        ["Cards returned / recorded", f"{returned:,} / {recorded:,}", "equal"],
        ["Memory at the start and after each quarter, MB", memory, "flat"],
        [f"One request of {len(large) / 1e6:.1f} MB, ms", f"{large_ms:.0f}", ""],
        ["Slowest call beside it, ms", f"{stall:.0f}", against(stall, 500)],
    )
    if errors:
        print(f"The first error: {errors[0]}\n")


if __name__ == "__main__":
    main()
