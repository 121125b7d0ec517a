"""The cookbook's queries on the live lake beside DuckDB on the published Parquet, and `report` beside its queries.

`sql` is timed as a whole process. Postgres is timed on an open connection, and DuckDB on a new one in this process.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import duckdb
import psycopg
from harness import ROOT, Command, advisories, arguments, free_address, fresh, observations, run, side_by_side, target

PASSWORD = "bench-password"


def make_lake(options: argparse.Namespace, lake: Path) -> None:
    """The advisories, KEV, EPSS, the alerts, 20 teams and the corpus's SBOMs, compacted and published."""
    owners = options.work / "queries-owners.csv"
    signals = ["kev/known_exploited_vulnerabilities.json", "epss/all-scores-by-year-2026-08-16.zip"]
    inputs = [advisories(options, 4) / "ndjson", observations(options, options.alerts), owners]
    inputs += [options.shared / "corpus" / name for name in signals]
    owners.write_text("repository,team\n" + "".join(f"acme/repo-{n}*,team-{n % 20}\n" for n in range(10, 100)))
    vulnlake: Command = [options.binary, "--lake", fresh(lake)]
    run([*vulnlake, "import", *inputs])
    run([*vulnlake, "inventory", "add", "--name-by-file", *sorted(options.shared.glob("corpus/sbom/*.cdx.json"))])
    run([*vulnlake, "compact"])


def cookbook() -> dict[str, str]:
    return dict(re.findall(r"\n## (.*?)\n.*?```sql\n(.*?)```", (ROOT / "docs/cookbook.md").read_text(), re.DOTALL))


def in_duckdb(lake: Path, sql: str) -> int:
    with duckdb.connect() as connection:
        for table in set(re.findall(r"(?:from|join) (\w+)", sql)):
            if (file := lake / "published" / table / "data.parquet").exists():
                connection.read_parquet(str(file)).create_view(table)
        return int(connection.sql(sql).to_arrow_table().num_rows)


@contextmanager
def postgres(vulnlake: Command) -> Iterator[Callable[[str], int]]:
    """A server on loopback. Yields a function that runs a query and counts its rows."""
    address, env = free_address(), {**os.environ, "VULNLAKE_SQL_PASSWORD": PASSWORD}
    with subprocess.Popen([*vulnlake, "serve", "--postgres", address], env=env, stderr=subprocess.PIPE) as server:
        try:
            assert server.stderr and b"listening" in (said := server.stderr.readline()), said
            with psycopg.connect(f"postgresql://vulnlake:{PASSWORD}@{address}/vulnlake", autocommit=True) as connection:
                yield lambda sql: len(connection.execute(sql.encode(), prepare=False).fetchall())
        finally:
            server.kill()


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def time_cookbook(vulnlake: Command, lake: Path, runs: int) -> list[bool]:
    ratios: dict[str, list[float]] = {"sql": [], "Postgres": []}
    print(f"{'milliseconds':<56}{'DuckDB':>9}{'sql':>9}{'Postgres':>9}")
    with postgres(vulnlake) as in_postgres:
        for question, sql in cookbook().items():
            cases: list[Callable[[], object]] = [
                partial(in_duckdb, lake, sql),
                partial(run, [*vulnlake, "sql", sql]),
                partial(in_postgres, sql),
            ]
            assert in_duckdb(lake, sql) == in_postgres(sql), f"the engines differ on: {question}"
            rounds = [[seconds(case) for case in cases] for _ in range(runs)]
            peer, *ours = (statistics.median(times) for times in zip(*rounds, strict=True))
            print(f"{question:<56}" + "".join(f"{1000 * time:9.0f}" for time in (peer, *ours)), flush=True)
            for own, taken in zip(ratios.values(), ours, strict=True):
                own.append(taken / peer)
    return [
        target(f"{name} / DuckDB, geometric mean", statistics.geometric_mean(own), 1.5) for name, own in ratios.items()
    ]


def time_report(vulnlake: Command, page: Path, runs: int) -> list[bool]:
    views = re.findall(r'views\.rows?\("(\w+)"\)', (ROOT / "src/job/report/mod.rs").read_text())
    commands: dict[str, Command] = {view: ["sql", f"select * from {view}"] for view in views}
    commands["report"] = ["report", "--out", page]
    times = side_by_side(runs, {name: partial(run, [*vulnlake, *command]) for name, command in commands.items()})
    print(f"page: {page.stat().st_size / 1000:.0f} kB")
    return [target("report / its queries", times["report"].wall / sum(times[view].wall for view in views), 1)]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--alerts", type=int, default=200_000)
    parser.add_argument("--only", choices=["lake", "cookbook", "report"], help="the last two reuse the lake")
    options = parser.parse_args()
    lake = options.work / "queries-lake"
    vulnlake: Command = [options.binary, "--lake", lake]
    met = []
    if options.only in (None, "lake"):
        make_lake(options, lake)
    if options.only in (None, "cookbook"):
        met += time_cookbook(vulnlake, lake, options.runs)
    if options.only in (None, "report"):
        met += time_report(vulnlake, options.work / "report.html", options.runs)
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
