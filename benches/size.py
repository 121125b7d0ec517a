"""Every command, once, at the usual benchmark size and at production size: its time per record, and its memory."""

import argparse
from pathlib import Path

import inputs
from harness import Command, arguments, finish, growth, in_order, lakes, megabytes, target
from servers import free_address

BOUNDED = ("import", "compact", "reprocess", "verify")


def sql(queries: dict[str, str]) -> dict[str, Command]:
    return {f"sql: {name}": ["sql", "--format", "parquet", query] for name, query in queries.items()}


def advisory_commands(options: argparse.Namespace, copies: int) -> dict[str, Command]:
    data = inputs.advisories(options, copies)
    by_ecosystem = "select ecosystem, count(distinct canonical_id) from advisory_affected"
    queries = {
        "KEV by severity": inputs.KEV_BY_SEVERITY,
        "advisories by ecosystem": f"{by_ecosystem} join advisory_member using (source, source_id) group by 1",
        "search descriptions": "select count(*) from advisory_canonical where description ilike '%deserializ%'",
    }
    return {
        "import": ["import", data / "ndjson"],
        "import KEV and EPSS": ["import", *inputs.signals(options)],
        "import a day": ["import", data / "day"],
        "show": ["show", inputs.ADVISORY],
        **sql(queries),
    }


def alert_commands(options: argparse.Namespace, alerts: int) -> dict[str, Command]:
    log = inputs.observations(options, alerts)
    queries = {
        "sync_metrics": inputs.SYNC_METRICS,
        "the whole projection": "select * from dependabot_alert_projection",
        "exposure by team": "select team, severity, count(*) from exposure group by 1, 2",
    }
    return {
        "import": ["import", log],
        # `scan` needs something to match against.
        "import owners and npm's advisories": ["import", inputs.owners(options), options.shared / "corpus/osv/npm"],
        "import a day": ["import", inputs.day_of_observations(options, alerts)],
        "show": ["show", inputs.an_alert(log)],
        **sql(queries),
    }


def common_commands(options: argparse.Namespace) -> dict[str, Command]:
    config: Path = options.work / "size-tickets.toml"
    config.write_text(f'[tickets.jira]\nurl = "http://{free_address()}"\nproject = "SEC"\n')
    return {
        "status": ["status"],
        "scan": ["scan", inputs.sbom(options)],
        "inventory add": ["inventory", "add", inputs.sbom(options), "--project", "shop"],
        "compact": ["compact"],
        "report": ["report", "--out", options.work / "size-report.html"],
        "reprocess": ["reprocess"],
        "verify": ["verify"],
        "tickets --dry-run": ["--config", config, "tickets", "--dry-run"],
    }


def main() -> None:
    parser = arguments(__doc__)
    pair = ("USUAL", "LARGE")
    parser.add_argument("--copies", type=int, nargs=2, metavar=pair, default=[4, 18], help="of the corpus")
    parser.add_argument("--alerts", type=int, nargs=2, metavar=pair, default=[200_000, 2_000_000])
    parser.add_argument("--only", choices=["advisories", "alerts"])
    parser.add_argument("--timeout", type=float, help="seconds after which a command has failed")
    options = parser.parse_args()
    kinds = {
        "advisories": (advisory_commands, options.copies, "copies"),
        "alerts": (alert_commands, options.alerts, "alerts"),
    }
    for kind in [options.only] if options.only else kinds:
        own_commands, sizes, unit = kinds[kind]
        times = []
        for size in sizes:
            [lake] = lakes(options, f"size-{unit}-{size}")
            commands = own_commands(options, size) | common_commands(options)
            times.append(in_order(f"{size:,} {unit}", lake, commands, options.timeout))
            print(f"lake: {megabytes(lake.folder):.0f} MB")
        usual, large = times
        growth(kind, usual, large, sizes[1] / sizes[0], 1.2)
        for name, timing in large.items():
            if name in BOUNDED:
                target(f"{kind}: {name}, GB", timing.memory / 1024, 2)
    finish()


if __name__ == "__main__":
    main()
