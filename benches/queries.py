"""The cookbook's queries on the live lake beside DuckDB on the published Parquet, and `report` beside its queries.

`sql` is timed as a whole process. Postgres is timed on an open connection, and DuckDB on a new one in this process.
"""

import argparse
import re
import statistics
from collections.abc import Callable
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import duckdb
import psycopg
from harness import ROOT, Command, Lake, arguments, finish, lakes, seconds, side_by_side, target
from inputs import advisories, cookbook, observations, owners, signals, webhook_payload
from servers import deliver, postgres, receiver


def make_lake(options: argparse.Namespace, lake: Lake) -> None:
    """The advisories, KEV, EPSS, the alerts, 20 teams and the corpus's SBOMs, compacted and published."""
    records = advisories(options, options.copies) / "ndjson"
    lake.emptied()("import", records, observations(options, options.alerts), owners(options), *signals(options))
    lake("inventory", "add", "--name-by-file", *sorted(options.shared.glob("corpus/sbom/*.cdx.json")))
    lake("compact")


def in_duckdb(lake: Path, sql: str) -> int:
    with duckdb.connect() as connection:
        for table in set(re.findall(r"(?:from|join) (\w+)", sql)):
            if (file := lake / "published" / table / "data.parquet").exists():
                connection.read_parquet(str(file)).create_view(table)
        return int(connection.sql(sql).to_arrow_table().num_rows)


def time_cookbook(lake: Lake, runs: int, are_equal: bool = True) -> dict[str, float]:
    """Returns each interface's time against DuckDB's, as a geometric mean."""
    ratios: dict[str, list[float]] = {"sql": [], "Postgres": []}
    print(f"{'milliseconds':<56}{'DuckDB':>9}{'sql':>9}{'Postgres':>9}")
    with postgres(lake) as url, psycopg.connect(url, autocommit=True) as connection:

        def in_postgres(sql: str) -> int:
            return len(connection.execute(sql.encode(), prepare=False).fetchall())

        for question, sql in cookbook().items():
            cases: list[Callable[[], object]] = [
                partial(in_duckdb, lake.folder, sql),
                partial(lake, "sql", sql),
                partial(in_postgres, sql),
            ]
            assert in_duckdb(lake.folder, sql) == in_postgres(sql) or not are_equal, (
                f"the engines differ on: {question}"
            )
            rounds = [[seconds(case) for case in cases] for _ in range(runs)]
            peer, *ours = (statistics.median(times) for times in zip(*rounds, strict=True))
            print(f"{question:<56}" + "".join(f"{1000 * time:9.0f}" for time in (peer, *ours)), flush=True)
            for own, taken in zip(ratios.values(), ours, strict=True):
                own.append(taken / peer)
    return {name: statistics.geometric_mean(own) for name, own in ratios.items()}


def time_after_a_webhook(options: argparse.Namespace, compacted: Lake) -> None:
    """One new observation ends the use of the exposure that `compact` stored."""
    [lake] = lakes(options, "queries-lake-live")
    with receiver(lake.copied_from(compacted)) as (address, _), closing(HTTPConnection(address)) as connection:
        deliver(connection, webhook_payload(options, 0))
    for name, ratio in time_cookbook(lake, options.runs, are_equal=False).items():
        print(f"after a webhook, {name} / DuckDB, geometric mean: {ratio:.3f}")


def time_report(lake: Lake, page: Path, runs: int) -> None:
    views = re.findall(r'views\.rows?\("(\w+)"\)', (ROOT / "src/job/report/mod.rs").read_text())
    commands: dict[str, Command] = {view: ["sql", f"select * from {view}"] for view in views}
    commands["report"] = ["report", "--out", page]
    times = side_by_side(runs, {name: partial(lake, *command) for name, command in commands.items()})
    print(f"page: {page.stat().st_size / 1000:.0f} kB")
    target("report / its queries", times["report"].wall / sum(times[view].wall for view in views), 1)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--copies", type=int, default=4, help="of the corpus")
    parser.add_argument("--alerts", type=int, default=200_000)
    parser.add_argument("--only", choices=["lake", "cookbook", "report"], help="the last two reuse the lake")
    options = parser.parse_args()
    [lake] = lakes(options, "queries-lake")
    if options.only in (None, "lake"):
        make_lake(options, lake)
    if options.only in (None, "cookbook"):
        for name, ratio in time_cookbook(lake, options.runs).items():
            target(f"{name} / DuckDB, geometric mean", ratio, 1.5)
        time_after_a_webhook(options, lake)
    if options.only in (None, "report"):
        time_report(lake, options.work / "report.html", options.runs)
    finish()


if __name__ == "__main__":
    main()
