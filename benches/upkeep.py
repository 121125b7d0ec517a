"""`reprocess` beside the first import, and a lake after a year of use beside the same rows loaded at once."""

import json
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path

from counting_s3 import counting, from_folder
from harness import Command, Lake, Timing, arguments, finish, fresh, median, side_by_side, target
from inputs import ADVISORY, STRIDE, SYNC_METRICS, advisories, observations
from servers import deliver, receiver

parser = arguments(__doc__)
parser.add_argument("part", choices=["audit", "age", "compare"], help="`compare` needs the lakes that `age` builds")
parser.add_argument("--copies", type=int, default=4)
parser.add_argument("--days", type=int, default=365)
parser.add_argument("--webhooks", type=int, default=100_000, help="in all; each is a commit of its own")
parser.add_argument("--alerts", type=int, default=200_000, help="in the log that the webhooks come from")
parser.add_argument("--lakes", type=Path, help="where the lakes go, if not under --work")
options = parser.parse_args()
data = advisories(options, options.copies)
lakes: Path = options.lakes or options.work / "upkeep"
days: Path = options.work / "upkeep-days"
next_day: Path = options.work / "upkeep-next-day.ndjson"
config = lakes / "vulnlake.toml"
aged, at_once, compacted, copy = (
    Lake(options.binary, lakes / name, {"VULNLAKE_CONFIG": str(config)})
    for name in ("aged", "at-once", "at-once-compacted", "copy")
)

READS: dict[str, Command] = {"show": ["show", ADVISORY], "status": ["status"], "sync_metrics": ["sql", SYNC_METRICS]}


def audit() -> None:
    times = side_by_side(
        options.runs,
        {
            "first import": lambda: copy.emptied()("import", data / "ndjson"),
            "reprocess": lambda: copy("reprocess"),
            "first compact, without publishing": lambda: copy("compact", "--no-publish"),
            "publish everything": lambda: copy("publish"),
            "compact with nothing to do": lambda: copy("compact"),
            "verify": lambda: copy("verify"),
        },
    )
    target("reprocess / first import", times["reprocess"].wall / times["first import"].wall, 1)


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


def send_all(address: str, lines: Iterator[str]) -> None:
    """One at a time, so that no two share a commit."""
    with closing(HTTPConnection(address)) as connection, (days / "webhooks.ndjson").open("a") as log:
        for line in lines:
            delivery = json.loads(line)
            deliver(connection, json.dumps(delivery["body"]).encode(), delivery["delivery_id"])
            log.write(line)


def count_requests(name: str, lake: Lake) -> None:
    copy.copied_from(lake)
    counts = []
    with counting(partial(from_folder, lakes)) as (env, log):
        bucket = Lake(options.binary, f"s3://{copy.folder.name}", {**copy.env, **env})
        for case, command in {**READS, "import": ["import", str(next_day)]}.items():
            log.clear()
            bucket(*command)
            counts.append(f"{case} {len(log)}")
    print(f"S3 requests, {name}: {', '.join(counts)}", flush=True)


def age() -> None:
    records = [line for path in sorted((data / "ndjson").iterdir()) for line in path.read_bytes().splitlines()]
    fresh(days).mkdir()
    write_day(options.days, records).rename(next_day)
    aged.emptied()("import", data / "ndjson")
    compactions = []
    with observations(options, options.alerts).open() as log, receiver(aged) as (address, _):
        webhooks = (line for line in log if line.startswith('{"kind":"webhook"'))
        for day in range(options.days):
            send_all(address, islice(webhooks, -(-options.webhooks // options.days)))
            aged("import", write_day(day, records))
            compactions.append(aged("compact", "--no-publish"))
            if day + 1 in (10, 30, 100, 200):
                count_requests(f"day {day + 1}", aged)
    # Peak memory is left out: a child's includes the records that this script holds.
    print(f"daily compact: median {median(compactions).cpu:.2f} s CPU, most {max(one.cpu for one in compactions):.2f}")
    at_once.emptied()("import", data / "ndjson", days)
    compacted.copied_from(at_once)("compact", "--no-publish")


def compare() -> None:
    def timed(case: str, lake: Lake) -> Timing:
        return lake(*READS[case]) if case in READS else copy.copied_from(lake)("import", next_day)

    for case in [*READS, "import"]:
        commands = {f"{case}, {lake.folder.name}": partial(timed, case, lake) for lake in (aged, at_once, compacted)}
        old, *young = side_by_side(options.runs, commands).values()
        target(f"{case}, aged / the quicker of the others", old.wall / min(one.wall for one in young), 1.5)
    for lake in (aged, at_once, compacted):
        count_requests(lake.folder.name, lake)


if __name__ == "__main__":
    lakes.mkdir(parents=True, exist_ok=True)
    # A year passes in minutes here, so replaced files must not wait a day.
    config.write_text('[compact]\ngrace = "20s"\n')
    {"audit": audit, "age": age, "compare": compare}[options.part]()
    finish()
