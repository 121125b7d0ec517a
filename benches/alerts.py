"""Importing an observation log beside DuckDB, and the webhook receiver under load."""

import argparse
import asyncio
import shutil
import statistics
import sys
import time
import uuid
from dataclasses import dataclass

from harness import Lake, arguments, duckdb_peer, finish, lakes, side_by_side, target
from inputs import SYNC_METRICS, an_alert, observations, webhook_payload
from servers import minio, peak_megabytes, receiver, s3_env, signature

CONNECTIONS = 64


@dataclass(frozen=True)
class Load:
    rate: float
    p99: float
    memory: float


def signed_bodies(options: argparse.Namespace) -> list[bytes]:
    """The ends of 5,000 requests, each for another alert."""
    bodies = (webhook_payload(options, index) for index in range(5000))
    head = "X-Hub-Signature-256: {}\r\nContent-Length: {}\r\n\r\n"
    return [head.format(signature(body), len(body)).encode() + body for body in bodies]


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


def receive(options: argparse.Namespace, name: str, lake: Lake) -> Load:
    with receiver(lake) as (address, pid):
        latencies = asyncio.run(deliver(address, signed_bodies(options), options.seconds))
        memory = peak_megabytes(pid)
    load = Load(len(latencies) / options.seconds, statistics.quantiles(latencies, n=100)[98], memory)
    print(f"{name:<46}{load.rate:8.0f} a second, p99 {load.p99 * 1000:.0f} ms, {load.memory:.0f} MB", flush=True)
    return load


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--alerts", type=int, default=200_000)
    parser.add_argument("--seconds", type=float, default=10, help="how long each load on the receiver lasts")
    options = parser.parse_args()
    log = observations(options, options.alerts)
    lake, new = lakes(options, "alert-lake", "empty-lake")
    times = side_by_side(
        options.runs,
        {
            "DuckDB": lambda: duckdb_peer(options, "duckdb_alerts.py", log),
            "import": lambda: lake.emptied()("import", log),
            "sync_metrics": lambda: lake("sql", SYNC_METRICS),
            "the whole projection": lambda: lake("sql", "-f", "parquet", "select * from dependabot_alert_projection"),
            "show one alert": lambda: lake("show", an_alert(log)),
        },
    )
    empty = receive(options, "receiver, empty lake", new.emptied())
    lake("compact")
    side_by_side(options.runs, {"sync_metrics, compacted": lambda: lake("sql", SYNC_METRICS)})
    full = receive(options, "receiver, that lake", lake)
    if shutil.which("minio"):
        with minio(options.work / "minio") as address:
            receive(options, "receiver, MinIO", Lake(options.binary, "s3://lakes/alerts", s3_env(address)))

    ours = times["import"].wall + times["sync_metrics"].wall
    target("import and sync_metrics / DuckDB", ours / times["DuckDB"].wall, 1 / 3)
    target("seconds for 2,000 deliveries", 2000 / min(empty.rate, full.rate), 1)
    target("p99 seconds", max(empty.p99, full.p99), 0.25)
    target("receiver MB", max(empty.memory, full.memory), 300)
    finish()


if __name__ == "__main__":
    main()
