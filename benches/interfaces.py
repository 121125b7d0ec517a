"""Each feature, once, on a small and a large lake: in a folder, and on MinIO with a real bucket's delay added."""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from http.client import HTTPConnection

import inputs
import psycopg
from counting_s3 import Request, counting, forward, round_trips, timeline
from harness import ROOT, Command, Lake, arguments, lakes, seconds
from servers import deliver, minio, postgres, receiver

Feature = tuple[str, Callable[[], object]]
BY_TEAM = "select team, severity, count(*) from exposure group by 1, 2"


def commands(options: argparse.Namespace, size: str) -> dict[str, Command]:
    if size == "small":
        alerts, advisory, fixtures = 200, "CVE-1970-0001", ROOT / "fixtures"
        records: Command = [fixtures / "sample" / name for name in ("nvd", "osv", "github", "kev.json", "epss.csv")]
        day, sbom = fixtures / "history/first.ndjson", fixtures / "sample.cdx.json"
    else:
        alerts, advisory, data = options.alerts, inputs.ADVISORY, inputs.advisories(options, options.copies)
        records, day, sbom = [data / "ndjson", *inputs.signals(options)], data / "day", inputs.sbom(options)
    log = inputs.observations(options, alerts)
    reads: dict[str, Command] = {
        "sql: select 1": ["sql", "select 1"],
        "sql: KEV by severity": ["sql", inputs.KEV_BY_SEVERITY],
        "sql: exposure by team": ["sql", BY_TEAM],
        "show an advisory": ["show", advisory],
        "show an alert": ["show", inputs.an_alert(log)],
        "status": ["status"],
        "scan": ["scan", sbom],
    }
    return {
        "import advisories": ["import", *records],
        "import alerts": ["import", log, inputs.owners(options)],
        "inventory add": ["inventory", "add", sbom, "--project", "shop"],
        "import a day of advisories": ["import", day],
        "import a day of alerts": ["import", inputs.day_of_observations(options, alerts)],
        **reads,
        "compact": ["compact"],
        "compact with nothing to do": ["compact"],
        **{f"{name}, compacted": command for name, command in reads.items()},
        "report": ["report", "--out", options.work / "interfaces-report.html"],
        "verify": ["verify"],
    }


def features(options: argparse.Namespace, size: str, lake: Lake) -> Iterator[Feature]:
    """In the order in which they must run. A server's start is not timed."""
    for name, command in commands(options, size).items():
        yield name, partial(lake, *command)
    with postgres(lake) as url, psycopg.connect(url, autocommit=True) as connection:
        for name, query in {"KEV by severity": inputs.KEV_BY_SEVERITY, "exposure by team": BY_TEAM}.items():
            for turn in ("first", "again"):
                yield f"Postgres: {name}, {turn}", partial(connection.execute, query.encode())
    with receiver(lake) as (address, _), closing(HTTPConnection(address)) as http:
        for index, turn in enumerate(("first", "again")):
            yield f"webhook, {turn}", partial(deliver, http, inputs.webhook_payload(options, index))


def compare(options: argparse.Namespace, size: str, bucket: Lake, log: list[Request]) -> None:
    [folder] = lakes(options, f"interfaces-{size}")
    in_folder = {name: seconds(work) for name, work in features(options, size, folder.emptied())}
    print(f"\n{f'{size} lake':<40}{'folder, s':>11}{'S3, s':>9}{'requests':>10}{'round trips':>13}{'MB':>9}")
    for name, work in features(options, size, bucket):
        start = time.perf_counter()
        wall = seconds(work)
        requests = [request for request in log if request.start >= start]
        counts = f"{len(requests):10}{round_trips(requests):13}{sum(one.size for one in requests) / 1e6:9.1f}"
        print(f"{name:<40}{in_folder[name]:11.3f}{wall:9.3f}{counts}", flush=True)
        if options.timeline:
            print(*timeline(requests, start), sep="\n", end="\n\n")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=["small", "large"])
    parser.add_argument("--copies", type=int, default=4, help="of the corpus, in the large lake")
    parser.add_argument("--alerts", type=int, default=200_000, help="in the large lake")
    parser.add_argument("--delay", type=float, default=30, help="milliseconds added to each S3 request")
    parser.add_argument("--timeline", action="store_true", help="print each request: its round trip, start and end")
    options = parser.parse_args()
    with (
        minio(options.work / "minio") as address,
        counting(partial(forward, address), options.delay / 1000) as (env, log),
    ):
        for size in [options.only] if options.only else ["small", "large"]:
            compare(options, size, Lake(options.binary, f"s3://lakes/{size}", env), log)


if __name__ == "__main__":
    main()
