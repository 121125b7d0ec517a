"""The files and queries that the benchmarks feed in. Large files are made once, in the work folder."""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path

from harness import ROOT, run

ADVISORY = "CVE-2021-44228"
KEV_BY_SEVERITY = "select severity, count(*) from advisory_canonical where is_kev group by 1"
SYNC_METRICS = "select * from sync_metrics"
# A day changes one record in this many.
STRIDE = 200


def advisories(options: argparse.Namespace, copies: int, with_dumps: bool = False) -> Path:
    """The corpus at `copies` times its size, as ndjson/ and day/, and as dumps/ if asked."""
    folder: Path = options.work / f"copies-{copies}"
    last = [f"ndjson/nvd-{copies - 1}.ndjson", f"day/nvd-{copies - 1}.ndjson"]
    last += [f"dumps/nvd-{copies - 1}.json.gz"] if with_dumps else []
    if not all((folder / name).exists() for name in last):
        run([sys.executable, "-B", options.shared / "bench/scale.py", folder, "--copies", str(copies)])
    return folder


def signals(options: argparse.Namespace) -> list[Path]:
    """The whole of KEV and of EPSS."""
    names = ["kev/known_exploited_vulnerabilities.json", "epss/all-scores-by-year-2026-08-16.zip"]
    return [options.shared / "corpus" / name for name in names]


def sbom(options: argparse.Namespace) -> Path:
    """A real application's npm packages."""
    return Path(options.shared, "corpus/sbom/npm-juice-shop-11.1.2.cdx.json")


def observations(options: argparse.Namespace, alerts: int) -> Path:
    """A synthetic observation log."""
    log: Path = options.work / f"alerts-{alerts}-{options.seed}.ndjson"
    if not log.exists():
        log.parent.mkdir(parents=True, exist_ok=True)
        script = [sys.executable, options.shared / "bench/alerts.py", f"--alerts={alerts}", f"--seed={options.seed}"]
        with log.with_suffix(".part").open("wb") as out:
            subprocess.run(script, stdout=out, check=True)
        log.with_suffix(".part").rename(log)
    return log


def day_of_observations(options: argparse.Namespace, alerts: int) -> Path:
    """Later observations of a few of the alerts in a log of this size."""
    day: Path = options.work / f"alerts-{alerts}-day.ndjson"
    earlier = observations(options, max(1, alerts // STRIDE)).read_bytes()
    day.write_bytes(earlier.replace(b'"d-', b'"day-').replace(b'd_at":"2026-', b'd_at":"2027-'))
    return day


def an_alert(log: Path) -> str:
    """The first alert that `log` has a snapshot of, as `show` takes it."""
    with log.open() as lines:
        seen = next(seen for seen in map(json.loads, lines) if seen["kind"] == "api_200")
    return f"{seen['repository']['full_name']}#{seen['alert_number']}"


def owners(options: argparse.Namespace) -> Path:
    """A sheet that shares the repositories of an observation log among 20 teams."""
    sheet: Path = options.work / "teams.csv"
    sheet.parent.mkdir(parents=True, exist_ok=True)
    sheet.write_text("repository,team\n" + "".join(f"acme/repo-{n}*,team-{n % 20}\n" for n in range(10, 100)))
    return sheet


def webhook_payload(options: argparse.Namespace, index: int) -> bytes:
    """A real 10 kB payload, for another alert at each index."""
    path = options.shared / "corpus/dependabot/webhooks/dependabot_alert.created.payload.json"
    payload = json.loads(path.read_text())
    payload["repository"]["id"], payload["alert"]["number"] = 1000 + index // 40, index % 40 + 1
    return json.dumps(payload).encode()


def cookbook() -> dict[str, str]:
    """The SQL of each question in the cookbook."""
    return dict(re.findall(r"\n## (.*?)\n.*?```sql\n(.*?)```", (ROOT / "docs/cookbook.md").read_text(), re.DOTALL))
