"""Advisory import, a day's import and `show`, beside the same job in DuckDB."""

import shutil
import sys
import uuid
from pathlib import Path

from harness import Timing, advisories, arguments, fresh, linked_copy, megabytes, minio, run, side_by_side, target


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--copies", type=int, default=4, help="18 is the size of NVD, GitHub and OSV together")
    parser.add_argument("--no-peer", action="store_true", help="leave out DuckDB, and so most targets")
    options = parser.parse_args()
    data = advisories(options, options.copies)
    lake, copy, duckdb = (options.work / name for name in ("lake", "lake-copy", "duckdb"))

    def vulnlake(place: Path | str, *args: str | Path, env: dict[str, str] | None = None) -> Timing:
        return run([options.binary, "--lake", place, *args], env)

    baseline = [sys.executable, options.shared / "bench/duckdb_baseline.py", data / "ndjson"]
    peer = {} if options.no_peer else {"DuckDB": lambda: run([*baseline, fresh(duckdb)])}
    severities = "select severity, count(*) from advisory_canonical where is_kev group by 1"
    times = side_by_side(
        options.runs,
        {
            **peer,
            "import ndjson": lambda: vulnlake(fresh(lake), "import", data / "ndjson"),
            "import dumps": lambda: vulnlake(fresh(copy), "import", data / "dumps"),
            "import ndjson again": lambda: vulnlake(lake, "import", data / "ndjson"),
            "import day": lambda: vulnlake(linked_copy(lake, copy), "import", data / "day"),
            "show": lambda: vulnlake(lake, "show", "CVE-2021-44228"),
            "show by alias": lambda: vulnlake(lake, "show", "GHSA-jfh8-c2jp-5v3q"),
            "sql": lambda: vulnlake(lake, "sql", severities),
            "status": lambda: vulnlake(lake, "status"),
        },
    )
    print(f"lake: {megabytes(lake):.0f} MB")

    if shutil.which("minio"):
        with minio(options.work / "minio") as env:
            place = f"s3://lakes/{uuid.uuid4()}"
            on_s3 = {
                "MinIO: import ndjson": lambda: vulnlake(place, "import", data / "ndjson", env=env),
                "MinIO: import day": lambda: vulnlake(place, "import", data / "day", env=env),
                "MinIO: show": lambda: vulnlake(place, "show", "CVE-2021-44228", env=env),
            }
            side_by_side(1, on_s3)

    ours = times["import ndjson"]
    met = [target("import, GB", ours.memory / 1024, 2)]
    if theirs := times.get("DuckDB"):
        met += [
            target("import / DuckDB, wall", ours.wall / theirs.wall, 1 / 2),
            target("import / DuckDB, memory", ours.memory / theirs.memory, 1 / 2),
            target("lake / DuckDB's output", megabytes(lake) / megabytes(duckdb), 1),
            target("day / DuckDB", times["import day"].wall / theirs.wall, 1 / 15),
            target("show / DuckDB", max(times["show"].wall, times["show by alias"].wall) / theirs.wall, 1 / 100),
        ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
