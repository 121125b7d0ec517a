"""Importing an observation log beside DuckDB, and the webhook receiver under load."""

import argparse
import asyncio
import hashlib
import hmac
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

from harness import (
    Timing,
    arguments,
    free_address,
    fresh,
    minio,
    observations,
    run,
    side_by_side,
    target,
    wait_until_up,
)

SECRET = "a benchmark secret"
CONNECTIONS = 64


@dataclass(frozen=True)
class Load:
    rate: float
    p99: float
    memory: float


def signed_bodies(shared: Path) -> list[bytes]:
    """The ends of 5,000 requests: a real 10 kB payload, each time for another alert."""
    payload = json.loads((shared / "corpus/dependabot/webhooks/dependabot_alert.created.payload.json").read_text())
    ends = []
    for index in range(5000):
        payload["repository"]["id"], payload["alert"]["number"] = 1000 + index // 40, index % 40 + 1
        body = json.dumps(payload).encode()
        signature = hmac.new(SECRET.encode(), body, hashlib.sha256).hexdigest()
        ends.append(f"X-Hub-Signature-256: sha256={signature}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
    return ends


async def deliver(address: str, bodies: list[bytes], seconds: float) -> list[float]:
    """Each connection sends its next delivery when the last is acknowledged. Returns the latencies."""
    host, port = address.split(":")
    latencies: list[float] = []
    end = time.perf_counter() + seconds

    async def connection() -> None:
        reader, writer = await asyncio.open_connection(host, port)
        while (started := time.perf_counter()) < end:
            head = "POST /webhook HTTP/1.1\r\nHost: bench\r\nX-GitHub-Event: dependabot_alert\r\n"
            head += f"X-GitHub-Hook-ID: 1\r\nX-GitHub-Delivery: {uuid.uuid4()}\r\n"
            writer.write(head.encode() + bodies[len(latencies) % len(bodies)])
            status = await reader.readuntil(b"\r\n\r\n")
            if not status.startswith(b"HTTP/1.1 200"):
                sys.exit(f"the receiver answered {status!r}")
            await reader.readline()
            latencies.append(time.perf_counter() - started)
        writer.close()

    await asyncio.gather(*(connection() for _ in range(CONNECTIONS)))
    return latencies


def receive(options: argparse.Namespace, name: str, lake: Path | str, env: dict[str, str]) -> Load:
    address, bodies = free_address(), signed_bodies(options.shared)
    command = [options.binary, "--lake", lake, "serve", "--listen", address]
    with subprocess.Popen(
        command, env={**os.environ, **env, "VULNLAKE_WEBHOOK_SECRET": SECRET, "VULNLAKE_LOG": "warn"}
    ) as server:
        try:
            wait_until_up(f"http://{address}/healthz")
            latencies = asyncio.run(deliver(address, bodies, options.seconds))
            status = Path(f"/proc/{server.pid}/status").read_text()
        finally:
            server.kill()
    memory = int(status.split("VmHWM:")[1].split()[0]) / 1024
    load = Load(len(latencies) / options.seconds, statistics.quantiles(latencies, n=100)[98], memory)
    print(f"{name:<46}{load.rate:8.0f} a second, p99 {load.p99 * 1000:.0f} ms, {load.memory:.0f} MB", flush=True)
    return load


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--alerts", type=int, default=200_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=10, help="how long each load on the receiver lasts")
    options = parser.parse_args()
    log, lake = observations(options, options.alerts, options.seed), options.work / "alert-lake"

    def vulnlake(*args: str | Path) -> Timing:
        return run([options.binary, "--lake", lake, *args])

    def import_log() -> Timing:
        fresh(lake)
        return vulnlake("import", log)

    peer = [sys.executable, options.shared / "bench/duckdb_alerts.py", log]
    times = side_by_side(
        options.runs,
        {
            "DuckDB": lambda: run([*peer, fresh(options.work / "duckdb")]),
            "import": import_log,
            "sync_metrics": lambda: vulnlake("sql", "select * from sync_metrics"),
            "the whole projection": lambda: vulnlake(
                "sql", "-f", "parquet", "select * from dependabot_alert_projection"
            ),
            "show one alert": lambda: vulnlake("show", "acme/repo-7#11"),
        },
    )
    empty = receive(options, "receiver, empty lake", fresh(options.work / "empty-lake"), {})
    vulnlake("compact")
    side_by_side(options.runs, {"sync_metrics, compacted": lambda: vulnlake("sql", "select * from sync_metrics")})
    full = receive(options, "receiver, that lake", lake, {})
    if shutil.which("minio"):
        with minio(options.work / "minio") as env:
            receive(options, "receiver, MinIO", "s3://lakes/alerts", env)

    ours = times["import"].wall + times["sync_metrics"].wall
    met = [
        target("import and sync_metrics / DuckDB", ours / times["DuckDB"].wall, 1 / 3),
        target("seconds for 2,000 deliveries", 2000 / min(empty.rate, full.rate), 1),
        target("p99 seconds", max(empty.p99, full.p99), 0.25),
        target("receiver MB", max(empty.memory, full.memory), 300),
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
