"""Advisory import, a day's import and `show`, beside the same job in DuckDB."""

from harness import arguments, duckdb_peer, finish, lakes, megabytes, side_by_side, target
from inputs import ADVISORY, KEV_BY_SEVERITY, advisories


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--copies", type=int, default=4, help="of the corpus")
    parser.add_argument("--no-peer", action="store_true", help="leave out DuckDB, and so most targets")
    options = parser.parse_args()
    data = advisories(options, options.copies, with_dumps=True)
    lake, copy = lakes(options, "lake", "lake-copy")
    peer = {} if options.no_peer else {"DuckDB": lambda: duckdb_peer(options, "duckdb_baseline.py", data / "ndjson")}
    times = side_by_side(
        options.runs,
        {
            **peer,
            "import ndjson": lambda: lake.emptied()("import", data / "ndjson"),
            "import dumps": lambda: copy.emptied()("import", data / "dumps"),
            "import ndjson again": lambda: lake("import", data / "ndjson"),
            "import day": lambda: copy.copied_from(lake)("import", data / "day"),
            "show": lambda: lake("show", ADVISORY),
            "show by alias": lambda: lake("show", "GHSA-jfh8-c2jp-5v3q"),
            "sql": lambda: lake("sql", KEV_BY_SEVERITY),
            "status": lambda: lake("status"),
        },
    )
    print(f"lake: {megabytes(lake.folder):.0f} MB")

    ours = times["import ndjson"]
    target("import, GB", ours.memory / 1024, 2)
    if theirs := times.get("DuckDB"):
        target("import / DuckDB, wall", ours.wall / theirs.wall, 1 / 3)
        target("import / DuckDB, memory", ours.memory / theirs.memory, 1 / 2)
        target("lake / DuckDB's output", megabytes(lake.folder) / megabytes(options.work / "duckdb"), 1)
        target("day / DuckDB", times["import day"].wall / theirs.wall, 1 / 15)
        target("show / DuckDB", max(times["show"].wall, times["show by alias"].wall) / theirs.wall, 1 / 100)
    finish()


if __name__ == "__main__":
    main()
