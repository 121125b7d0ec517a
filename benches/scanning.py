"""`scan` beside osv-scanner, and a day's import with 5,000 tracked projects beside DuckDB."""

import argparse
import json
import random
import shutil
import subprocess
from functools import partial
from pathlib import Path
from urllib.parse import quote

from harness import Lake, arguments, duckdb_peer, finish, fresh, lakes, run, side_by_side, target
from inputs import advisories

PACKAGES = 500
CHANGING = 5
# osv-scanner tells formats by the file's name.
ENDINGS = {".spdx.json": ".spdx.json", ".json": ".cdx.json", ".xml": ".cdx.xml"}
# One needs Ubuntu's records, which the corpus lacks. The other has stray text after its JSON.
REFUSED = ("deb-image", "nuget-psreadline")

Match = tuple[str, str]


class Peer:
    """osv-scanner, offline, on the corpus's dumps."""

    def __init__(self, corpus: Path, work: Path) -> None:
        self.folder = fresh(work / "osv-scanner")
        shutil.copytree(corpus / "osv", self.folder / "osv-scanner", copy_function=shutil.copyfile)
        for folder in self.folder.glob("**/"):
            folder.chmod(0o755)
        self.env = {"OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY": str(self.folder)}

    def command(self, sbom: Path) -> list[str | Path]:
        ending = next(theirs for ours, theirs in ENDINGS.items() if sbom.name.endswith(ours))
        copy = shutil.copyfile(sbom, self.folder / f"bom{ending}")
        return [shutil.which("osv-scanner") or "osv-scanner", "scan", "--offline", "--format", "json", "-L", copy]

    def matches(self, sbom: Path) -> set[Match] | None:
        """Each package version with each record that matches it. None if it cannot scan the file."""
        done = subprocess.run(self.command(sbom), env=self.env, capture_output=True, check=False)
        if done.returncode > 1 or b"could not load db" in done.stderr:
            return None
        packages = [package for result in json.loads(done.stdout)["results"] for package in result["packages"]]
        return {
            (release(package["package"]["name"], package["package"]["version"]), record["id"])
            for package in packages
            for record in package["vulnerabilities"]
        }


def release(name: str, version: str) -> str:
    return f"{name.lower().replace('_', '-').replace('.', '-')}@{version.removeprefix('v')}"


def own_matches(lake: Lake, sbom: Path) -> set[Match]:
    findings = json.loads(lake.output("scan", "--format", "json", sbom))
    return {(release(row["package_name"], row["version"]), record) for row in findings for record in row["source_ids"]}


def lake_of(options: argparse.Namespace, name: str, *inputs: Path) -> Lake:
    [lake] = lakes(options, name)
    lake.emptied()("import", *inputs, options.shared / "corpus/kev", options.shared / "corpus/epss")
    return lake


def scans(options: argparse.Namespace, large: Lake) -> None:
    corpus = options.shared / "corpus"
    small = lake_of(options, "scan-corpus", corpus / "osv", corpus / "nvd/feeds")
    peer = Peer(corpus, options.work)
    for sbom in sorted((corpus / "sbom").glob(options.sboms)):
        print(f"\n{sbom.name}")
        code = 1 if sbom.name.startswith(REFUSED) else 0
        scan = {
            name: partial(lake, "scan", "--format", "json", sbom, allowed=(code,))
            for name, lake in (("scan", small), ("scan, large lake", large))
        }
        times = side_by_side(options.runs * 7, scan)
        target(f"{sbom.name}: large lake / corpus", times["scan, large lake"].wall / times["scan"].wall, 2)
        if (theirs := peer.matches(sbom)) is None:
            print("osv-scanner cannot scan it")
            continue
        ours = own_matches(small, sbom)
        print(f"matches: {len(ours & theirs)} shared, ours {sorted(ours - theirs)}, theirs {sorted(theirs - ours)}")
        times |= side_by_side(options.runs, {"osv-scanner": partial(run, peer.command(sbom), peer.env, (0, 1))})
        target(f"{sbom.name}: scan / osv-scanner", times["scan"].wall / times["osv-scanner"].wall, 1 / 10)


def withdrawn_today(data: Path) -> list[str]:
    """A purl for each record that the day's import withdraws and that lists a version."""
    records = [json.loads(line) for line in (data / "day/osv-0.ndjson").read_text().splitlines()]
    entries = [entry for record in records for entry in (record.get("affected") or [])[:1] if entry.get("versions")]
    purls = [(entry.get("package", {}).get("purl", "?"), quote(entry["versions"][0])) for entry in entries]
    return sorted({f"{purl}@{version}" for purl, version in purls if "?" not in purl})


def project_files(options: argparse.Namespace, data: Path) -> list[Path]:
    """Each project draws its packages from the real SBOMs, and a few from what the day changes."""
    folder = fresh(options.work / "scan-projects")
    folder.mkdir()
    [pool] = lakes(options, "scan-pool")
    sboms = sorted((options.shared / "corpus/sbom").iterdir())
    pool.emptied()("inventory", "add", "--name-by-file", *unique_stems(sboms), allowed=(0, 1))
    query = "select distinct purl from inventory_component where unchecked_reason is null order by 1"
    listed = pool.output("sql", "--format", "json", query)
    purls = [row["purl"] for row in json.loads(listed)]
    chance, changing = random.Random(options.seed), withdrawn_today(data)
    for number in range(options.projects):
        drawn = chance.sample(purls, PACKAGES - CHANGING) + chance.sample(changing, CHANGING)
        components = [{"type": "library", "purl": purl} for purl in drawn]
        sbom = {"bomFormat": "CycloneDX", "specVersion": "1.6", "components": components}
        (folder / f"project-{number:04}.cdx.json").write_text(json.dumps(sbom))
    return sorted(folder.iterdir())


def unique_stems(paths: list[Path]) -> list[Path]:
    return list({path.stem: path for path in paths}.values())


def tracking(options: argparse.Namespace, data: Path, large: Lake) -> None:
    files = project_files(options, data)
    lake, copy = lakes(options, "scan-tracked", "scan-copy")
    add = partial(lake.copied_from(large), "inventory", "add", "--name-by-file", *files)
    print()
    side_by_side(1, {f"add {len(files)} projects": add})
    replace = ["inventory", "add", str(files[1]), "--project", "project-0000"]
    by_severity = "select severity, count(*) from finding where status = 'open' group by 1"
    times = side_by_side(
        options.runs,
        {
            "DuckDB": lambda: duckdb_peer(options, "duckdb_baseline.py", data / "ndjson"),
            "replace one project's SBOM": lambda: copy.copied_from(lake)(*replace),
            "show PURL": lambda: lake("show", "pkg:npm/lodash"),
            "open findings by severity": lambda: lake("sql", by_severity),
            "import day, no project": lambda: copy.copied_from(large)("import", data / "day"),
            "import day": lambda: copy.copied_from(lake)("import", data / "day"),
        },
    )
    print(copy.output("sql", "select status, count(*) from finding group by 1"))
    target("day / DuckDB", times["import day"].wall / times["DuckDB"].wall, 1 / 8)
    target("day, GB", times["import day"].memory / 1024, 1.5)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=["scans", "tracking"])
    parser.add_argument("--sboms", default="*", help="a pattern for the files to scan")
    parser.add_argument("--copies", type=int, default=4, help="of the corpus, in the large lake")
    parser.add_argument("--projects", type=int, default=5000)
    options = parser.parse_args()
    data = advisories(options, options.copies)
    large = lake_of(options, "scan-large", data / "ndjson")
    if options.only != "tracking":
        scans(options, large)
    if options.only != "scans":
        tracking(options, data, large)
    finish()


if __name__ == "__main__":
    main()
