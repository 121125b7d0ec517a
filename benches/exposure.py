"""The views of owners and due dates, beside `sync_metrics`, on 5,000 repositories and 200,000 alerts."""

from functools import partial
from pathlib import Path

from harness import Lake, Timing, arguments, finish, lakes, side_by_side, target
from inputs import observations

VIEWS = ("repository", "exposure", "sla_breach", "time_to_resolve", "exposure_daily")
TEAMS = 40


def owners() -> str:
    """500 rows: half names, half patterns, and some repositories left unowned."""
    names = [f"acme/repo-{number * 19}" for number in range(250)]
    patterns = [f"acme/repo-{number}*" for number in range(100, 350)]
    return "repository,team\n" + "".join(f"{name},team-{row % TEAMS}\n" for row, name in enumerate(names + patterns))


def ten_years_older(log: Path, older: Path) -> Path:
    """The same log over some forty times as many days."""
    with log.open("rb") as lines, older.open("wb") as out:
        out.writelines(line.replace(b'"created_at":"2026-', b'"created_at":"2016-') for line in lines)
    return older


def main() -> None:
    options = arguments(__doc__).parse_args()
    log = observations(options, 200_000)
    lake, old, compacted = lakes(options, "exposure-lake", "exposure-old", "exposure-compacted")
    sheet = options.work / "owners.csv"
    sheet.write_text(owners())
    older = ten_years_older(log, options.work / "exposure-old.ndjson")
    lake.emptied()("import", log, sheet)
    old.emptied()("import", older, sheet)
    older.unlink()
    compacted.copied_from(lake)("compact", "--no-publish")

    def query(lake: Lake, view: str) -> Timing:
        return lake("sql", "--format", "parquet", f"select * from {view}")

    cases = {view: partial(query, lake, view) for view in ("sync_metrics", *VIEWS)}
    cases["exposure_daily, ten more years"] = partial(query, old, "exposure_daily")
    cases |= {f"compacted: {view}": partial(query, compacted, view) for view in VIEWS}
    wall = {name: timing.wall for name, timing in side_by_side(options.runs, cases).items()}

    for view in VIEWS:
        target(f"{view} / sync_metrics", wall[view] / wall["sync_metrics"], 3)
    growth = wall["exposure_daily, ten more years"] / wall["exposure_daily"]
    target("exposure_daily, ten more years / as is", growth, 1.5)
    finish()


if __name__ == "__main__":
    main()
