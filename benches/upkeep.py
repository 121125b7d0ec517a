"""`reprocess` beside the first import, and a lake after a year of use beside the same rows loaded at once."""

import hmac
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path

from counting_s3 import requests
from harness import (
    Command,
    Timing,
    advisories,
    arguments,
    free_address,
    fresh,
    linked_copy,
    median,
    observations,
    run,
    side_by_side,
    target,
    wait_until_up,
)

SECRET = "bench-secret"
# A day changes one record in this many.
STRIDE = 200

parser = arguments(__doc__)
parser.add_argument("part", choices=["audit", "age", "compare"], help="`compare` needs the lakes that `age` builds")
parser.add_argument("--copies", type=int, default=4)
parser.add_argument("--days", type=int, default=365)
parser.add_argument("--webhooks", type=int, default=100_000, help="in all; each is a commit of its own")
parser.add_argument("--lakes", type=Path, help="where the lakes go, if not under --work")
options = parser.parse_args()
data = advisories(options, options.copies)
lakes: Path = options.lakes or options.work / "upkeep"
days: Path = options.work / "upkeep-days"
aged, at_once, compacted, copy = (lakes / name for name in ("aged", "at-once", "at-once-compacted", "copy"))
config = lakes / "vulnlake.toml"

READS: dict[str, Command] = {
    "show": ["show", "CVE-2021-44228"],
    "status": ["status"],
    "sync_metrics": ["sql", "select * from sync_metrics"],
}


def vulnlake(lake: Path | str, *args: str | Path, env: Mapping[str, str] | None = None) -> Timing:
    return run([options.binary, "--lake", lake, "--config", config, *args], env)


def audit() -> bool:
    times = side_by_side(
        options.runs,
        {
            "first import": lambda: vulnlake(fresh(copy), "import", data / "ndjson"),
            "reprocess": lambda: vulnlake(copy, "reprocess"),
            "first compact, without publishing": lambda: vulnlake(copy, "compact", "--no-publish"),
            "publish everything": lambda: vulnlake(copy, "publish"),
            "compact with nothing to do": lambda: vulnlake(copy, "compact"),
            "verify": lambda: vulnlake(copy, "verify"),
        },
    )
    return target("reprocess / first import", times["reprocess"].wall / times["first import"].wall, 1)


def write_day(day: int, records: list[bytes]) -> Path:
    """One record in STRIDE, with a new stamp and a new text."""
    stamp = (datetime(2030, 1, 1, tzinfo=UTC) + timedelta(days=day)).isoformat()
    path = days / f"{day:04}.ndjson"
    with path.open("w") as out:
        for record in map(json.loads, records[day % STRIDE :: STRIDE]):
            if "lastModified" in record:
                record |= {"lastModified": stamp, "descriptions": [{"lang": "en", "value": f"{record['id']} {stamp}"}]}
            else:
                record |= {"modified": stamp, "summary": f"{record['id']} {stamp}"}
            print(json.dumps(record), file=out)
    return path


def deliver(address: str, lines: Iterator[str]) -> None:
    """One at a time, so that no two share a commit."""
    with closing(HTTPConnection(address)) as connection, (days / "webhooks.ndjson").open("a") as log:
        for line in lines:
            delivery = json.loads(line)
            body = json.dumps(delivery["body"]).encode()
            headers = {
                "X-GitHub-Event": "dependabot_alert",
                "X-GitHub-Delivery": delivery["delivery_id"],
                "X-Hub-Signature-256": "sha256=" + hmac.new(SECRET.encode(), body, "sha256").hexdigest(),
            }
            connection.request("POST", "/webhook", body, headers)
            reply = connection.getresponse()
            said = reply.read()
            if reply.status != 200:
                sys.exit(f"the receiver answered {reply.status}: {said!r}")
            log.write(line)


def count_requests(name: str, lake: Path, day: Path) -> None:
    def count(args: Command) -> int:
        return requests(lakes, lambda env: vulnlake(f"s3://{copy.name}", *args, env=env))

    linked_copy(lake, copy)
    cases: dict[str, Command] = {**READS, "import": ["import", day]}
    counts = [f"{case} {count(args)}" for case, args in cases.items()]
    print(f"S3 requests, {name}: {', '.join(counts)}", flush=True)


def age() -> bool:
    records = [line for path in sorted((data / "ndjson").iterdir()) for line in path.read_bytes().splitlines()]
    fresh(days).mkdir()
    next_day = write_day(options.days, records).rename(options.work / "upkeep-next-day.ndjson")
    vulnlake(fresh(aged), "import", data / "ndjson")
    address, compactions = free_address(), []
    serve: Command = [options.binary, "--lake", aged, "serve", "--listen", address]
    env = {**os.environ, "VULNLAKE_WEBHOOK_SECRET": SECRET, "VULNLAKE_LOG": "off"}
    with observations(options, 200_000).open() as log, subprocess.Popen(serve, env=env) as server:
        try:
            wait_until_up(f"http://{address}/healthz")
            webhooks = (line for line in log if line.startswith('{"kind":"webhook"'))
            for day in range(options.days):
                deliver(address, islice(webhooks, -(-options.webhooks // options.days)))
                vulnlake(aged, "import", write_day(day, records))
                compactions.append(vulnlake(aged, "compact", "--no-publish"))
                if day + 1 in (10, 30, 100, 200):
                    count_requests(f"day {day + 1}", aged, next_day)
        finally:
            server.terminate()
    # Peak memory is left out: a child's includes the records that this script holds.
    print(f"daily compact: median {median(compactions).cpu:.2f} s CPU, most {max(one.cpu for one in compactions):.2f}")
    vulnlake(fresh(at_once), "import", data / "ndjson", days)
    vulnlake(linked_copy(at_once, compacted), "compact", "--no-publish")
    return True


def compare() -> bool:
    next_day = options.work / "upkeep-next-day.ndjson"

    def import_day(lake: Path) -> Timing:
        return vulnlake(linked_copy(lake, copy), "import", next_day)

    met = []
    for case in [*READS, "import"]:
        commands = {
            f"{case}, {lake.name}": partial(vulnlake, lake, *READS[case])
            if case in READS
            else partial(import_day, lake)
            for lake in (aged, at_once, compacted)
        }
        old, *young = side_by_side(options.runs, commands).values()
        met.append(target(f"{case}, aged / the quicker of the others", old.wall / min(one.wall for one in young), 1.5))
    for lake in (aged, at_once, compacted):
        count_requests(lake.name, lake, next_day)
    return all(met)


if __name__ == "__main__":
    lakes.mkdir(parents=True, exist_ok=True)
    # A year passes in minutes here, so replaced files must not wait a day.
    config.write_text('[compact]\ngrace = "20s"\n')
    sys.exit(not {"audit": audit, "age": age, "compare": compare}[options.part]())
