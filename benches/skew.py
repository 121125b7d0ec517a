"""Lopsided inputs, each also at a tenth of its size. No command's time may grow faster than its input."""

import json
import random
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any

from harness import Command, arguments, finish, fresh, growth, in_order, lakes

Json = dict[str, Any]
# Writes an input of a size into a folder, and returns the commands that read it.
Case = Callable[[Path, int, random.Random], dict[str, Command]]
START = datetime(2026, 1, 1, tzinfo=UTC)
FACTOR = 10


def stamp(seconds: int) -> str:
    return (START + timedelta(seconds=seconds)).isoformat()


def ids(count: int, chance: random.Random) -> list[str]:
    """In no order, so that no link can be followed by sorting."""
    return [f"SKEW-2026-{number}" for number in chance.sample(range(100 * count), count)]


def record(name: str, aliases: Iterable[str] = (), package: str | None = None, fixed: int = 1) -> Json:
    ranges = [{"type": "SEMVER", "events": [{"introduced": "0"}, {"fixed": f"2.{fixed}.0"}]}]
    return {
        "id": name,
        "modified": stamp(0),
        "published": stamp(0),
        "aliases": list(aliases),
        "summary": f"A flaw known as {name}",
        "severity": [{"type": "CVSS_V3", "score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N"}],
        "references": [{"type": "WEB", "url": f"https://example.com/{name}"}],
        "affected": [{"package": {"ecosystem": "npm", "name": package or name.lower()}, "ranges": ranges}],
    }


def ndjson(path: Path, rows: Iterable[Json]) -> Path:
    with path.open("w") as out:
        out.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def group(folder: Path, records: Iterable[Json], member: Json) -> dict[str, Command]:
    """Import a group, show it by one member, and change that member."""
    changed = {**member, "modified": stamp(1), "summary": "Changed"}
    return {
        "import": ["import", ndjson(folder / "records.ndjson", records)],
        "show": ["show", member["id"]],
        "import one change": ["import", ndjson(folder / "change.ndjson", [changed])],
    }


def chain(folder: Path, size: int, chance: random.Random) -> dict[str, Command]:
    """Each record names the next."""
    names = ids(size, chance)
    return group(folder, (record(name, [other]) for name, other in pairwise(names)), record(names[0], names[1:2]))


def star(folder: Path, size: int, chance: random.Random) -> dict[str, Command]:
    """One record names all the others, and each names it."""
    hub, *spokes = ids(size, chance)
    records = (record(name, spokes if name == hub else [hub]) for name in (hub, *spokes))
    return group(folder, records, record(spokes[0], [hub]))


def bundle(folder: Path, size: int, chance: random.Random) -> dict[str, Command]:
    """One record names so many CVEs, and so is a member of as many advisories."""
    only = record("SKEW-2026-1", [name.replace("SKEW-2026-", "CVE-2026-1000") for name in ids(size, chance)])
    return group(folder, [only], only)


def observed(size: int, chance: random.Random) -> Iterator[Json]:
    """Snapshots, webhooks and absences of one alert, some of them stale."""
    repository = {"id": 7, "full_name": "acme/web"}
    actions = {"open": "reopened", "fixed": "fixed", "dismissed": "dismissed"}
    for step in range(size):
        kind, state = chance.choices(["api_200", "webhook", "list_absent"], [6, 3, 1])[0], chance.choice(list(actions))
        alert = {
            "number": 1,
            "state": state,
            "dependency": {"package": {"ecosystem": "npm", "name": "busy"}, "manifest_path": "package-lock.json"},
            "security_advisory": {"ghsa_id": "GHSA-2222-3333-4444", "severity": "high"},
            "created_at": stamp(0),
            "updated_at": stamp(60 * max(0, step - chance.choice([0, 0, 5]))),
        }
        seen: Json = {"kind": kind, "observed_at": stamp(60 * step)}
        if kind == "webhook":
            body = {"action": actions[state], "alert": alert, "repository": repository}
            yield {**seen, "hook_scope": "github.com/91", "delivery_id": f"d-{step}", "body": body}
        else:
            yield {**seen, "repository": repository, "alert_number": 1} | ({"body": alert} if kind == "api_200" else {})


def alert(folder: Path, size: int, chance: random.Random) -> dict[str, Command]:
    return {
        "import": ["import", ndjson(folder / "observations.ndjson", observed(size, chance))],
        "show": ["show", "acme/web#1"],
        "sql: history": ["sql", "select count(*) from dependabot_alert_history"],
        "sql: time to resolve": ["sql", "select * from time_to_resolve"],
    }


def package(folder: Path, size: int, chance: random.Random) -> dict[str, Command]:
    """Every advisory affects the one package, of which a project ships three versions."""
    names = ids(size, chance)
    records = (record(name, package="busy", fixed=chance.randrange(size)) for name in names)
    purls = folder / "purls.txt"
    purls.write_text("".join(f"pkg:npm/busy@{version}\n" for version in ("1.0.0", "1.5.0", f"2.{size // 2}.0")))
    return {
        **group(folder, records, record(names[0], package="busy")),
        "scan": ["scan", purls],
        "inventory add": ["inventory", "add", purls, "--project", "web"],
        "show the package": ["show", "pkg:npm/busy"],
    }


def files(folder: Path, size: int, chance: random.Random) -> dict[str, Command]:
    """A file for each record, as in a clone of an advisory database."""
    names = ids(size, chance)
    for name in names:
        ndjson(folder / f"{name}.json", [record(name)])
    return {"import": ["import", folder], "show": ["show", names[0]]}


CASES: dict[str, tuple[Case, int, str]] = {
    "chain": (chain, 10_000, "ids"),
    "star": (star, 10_000, "ids"),
    "bundle": (bundle, 10_000, "CVEs"),
    "alert": (alert, 100_000, "observations"),
    "package": (package, 5_000, "advisories"),
    "files": (files, 200_000, "files"),
}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("--timeout", type=float, default=120, help="seconds after which a command has failed")
    options = parser.parse_args()
    for name in options.only:
        case, full, unit = CASES[name]
        tenth, times = max(3, round(full * options.scale / FACTOR)), []
        for size in (tenth, tenth * FACTOR):
            folder = fresh(options.work / f"skew/{name}-{size}")
            folder.mkdir()
            commands = case(folder, size, random.Random(options.seed)) | {"compact": ["compact"], "verify": ["verify"]}
            [lake] = lakes(options, f"skew/{name}-{size}-lake")
            times.append(in_order(f"{name} of {size:,} {unit}", lake, commands, options.timeout))
        growth(name, times[0], times[1], FACTOR, 1)
    finish()


if __name__ == "__main__":
    main()
