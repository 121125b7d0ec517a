"""A first sync, a day's sync and an idle one against a loopback mock, beside `import` of the same data."""

import gzip
import hashlib
import json
import multiprocessing
import os
import socketserver
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import formatdate
from pathlib import Path
from urllib.parse import unquote

from harness import Lake, Timing, arguments, finish, fresh, lakes, side_by_side, target
from inputs import advisories

# The dumps are not divided by ecosystem, so each copy's zip stands for one.
FOLDERS = ["npm", "PyPI", "Maven", "Go"]


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def nvd_page(records: list[bytes]) -> bytes:
    items = b",".join(b'{"cve":%s}' % record for record in records)
    return b'{"totalResults":%d,"format":"NVD_CVE","version":"2.0","vulnerabilities":[%s]}' % (len(records), items)


def stamp_list(stamps: dict[str, str]) -> bytes:
    return "".join(sorted((f"{stamp},{name}\n" for name, stamp in stamps.items()), reverse=True)).encode()


def lay_out(data: Path, site: Path) -> None:
    """Write what the services hold under `site/first`, and what a day changes under `site/day`."""
    first, day, now = site / "first", site / "day", datetime.now(UTC)
    for copy, name in enumerate([*range(2002, now.year + 1), "modified"]):
        feed, dump = first / f"feeds/nvdcve-2.0-{name}.json.gz", data / f"dumps/nvd-{copy}.json.gz"
        write(feed, dump.read_bytes() if dump.exists() else gzip.compress(nvd_page([])))
        digest = hashlib.sha256(gzip.decompress(feed.read_bytes())).hexdigest().upper()
        write(first / f"feeds/nvdcve-2.0-{name}.hash", digest.encode())
    write(first / "api/cves/2.0", nvd_page([]))
    edits = [line for path in sorted(data.glob("day/nvd-*")) for line in path.read_bytes().splitlines()]
    write(day / "api/cves/2.0", nvd_page(edits))

    for copy, folder in enumerate(FOLDERS):
        (first / "osv" / folder).mkdir(parents=True)
        (first / "osv" / folder / "all.zip").symlink_to((data / f"dumps/osv-{copy}.zip").resolve())
        with (data / f"ndjson/osv-{copy}.ndjson").open("rb") as lines:
            stamps = {record["id"]: record["modified"] for record in map(json.loads, lines)}
        write(first / "osv" / folder / "modified_id.csv", stamp_list(stamps))
        for line in (data / f"day/osv-{copy}.ndjson").read_bytes().splitlines():
            record = json.loads(line)
            stamps[record["id"]] = record["modified"]
            write(day / "osv" / folder / f"{record['id']}.json", line)
        write(day / "osv" / folder / "modified_id.csv", stamp_list(stamps))
    write(first / "osv/[EMPTY]/modified_id.csv", b"")
    zipfile.ZipFile(first / "osv/[EMPTY]/all.zip", "w").close()
    (site / "done").touch()


class Files(socketserver.StreamRequestHandler):
    """The least of HTTP/1.1, to take little of the CPU that is being measured. `/day` falls back on `/first`."""

    site: Path
    disable_nagle_algorithm = True

    def handle(self) -> None:
        while request := self.rfile.readline():
            headers = b"".join(iter(self.rfile.readline, b"\r\n"))
            name = unquote(request.split()[1].decode()).partition("?")[0]
            path = f"{self.site}{name}"
            with open(
                path if os.path.exists(path) else f"{self.site}{name.replace('/day', '/first', 1)}", "rb"
            ) as file:
                facts = os.fstat(file.fileno())
                etag = f'"{facts.st_ino}-{facts.st_mtime_ns}"'
                status, size = (304, 0) if etag.encode() in headers else (200, facts.st_size)
                head = f"HTTP/1.1 {status} OK\r\ncontent-length: {size}\r\n"
                if "/api/" not in name:
                    head += f"etag: {etag}\r\nlast-modified: {formatdate(facts.st_mtime, usegmt=True)}\r\n"
                is_small = size < 1 << 16
                self.wfile.write(f"{head}\r\n".encode() + (file.read(size) if is_small else b""))
                if not is_small:
                    self.connection.sendfile(file)


class Server(socketserver.ThreadingTCPServer):
    request_queue_size = 128
    daemon_threads = True


@contextmanager
def mock(site: Path) -> Iterator[str]:
    """Serve `site` from a process of its own, and yield its address."""
    for digest in site.glob("first/feeds/*.hash"):
        meta = f"lastModifiedDate:{datetime.now(UTC).isoformat()}\nsha256:{digest.read_text()}\n"
        digest.with_suffix(".meta").write_text(meta)
    Files.site = site
    with Server(("127.0.0.1", 0), Files) as server:
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever)
        process.start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            process.kill()


def main() -> None:
    options = arguments(__doc__).parse_args()
    data, site = advisories(options, len(FOLDERS), with_dumps=True), options.work / "sync/site"
    names = (f"sync/{name}" for name in ("synced", "imported", "synced-day", "imported-day"))
    synced, imported, synced_day, imported_day = lakes(
        options, *names, env={"NO_PROXY": "127.0.0.1", "NVD_API_KEY": ""}
    )
    if not (site / "done").exists():
        # Apart, because a child's peak memory starts from its parent's.
        maker = multiprocessing.Process(target=lay_out, args=(data, fresh(site)))
        maker.start()
        maker.join()

    def sync(lake: Lake, state: str) -> Timing:
        return lake("--config", site / f"{state}.toml", "sync", "nvd", "osv")

    with mock(site) as address:
        for state in ("first", "day"):
            base = f"{address}/{state}"
            nvd = f'[nvd]\napi_url = "{base}/api"\nfeed_url = "{base}/feeds"\n'
            (site / f"{state}.toml").write_text(f'{nvd}[osv]\nurl = "{base}/osv"\necosystems = {FOLDERS}\n')
        times = side_by_side(
            options.runs,
            {
                "import dumps": lambda: imported.emptied()("import", data / "dumps"),
                "first sync": lambda: sync(synced.emptied(), "first"),
                "import day": lambda: imported_day.copied_from(imported)("import", data / "day"),
                "day's sync": lambda: sync(synced_day.copied_from(synced), "day"),
                "idle sync": lambda: sync(synced_day, "day"),
            },
        )
        before = set(synced_day.folder.rglob("*.parquet"))
        sync(synced_day, "day")
        written = set(synced_day.folder.glob("advisory/**/*.parquet")) - before

    def records(lake: Lake) -> str:
        query = "select source, source_id, raw_hash from advisory_record order by 1, 2"
        return lake.output("sql", "--format", "csv", query)

    if records(synced_day) != records(imported_day):
        sys.exit("the synced lake differs from the imported one")
    first, reference = times["first sync"], times["import dumps"]
    target("first sync / import, wall", first.wall / reference.wall, 1.25)
    target("first sync / import, memory", first.memory / reference.memory, 1.1)
    target("day's sync / first sync", times["day's sync"].wall / first.wall, 1 / 10)
    target("advisory files written by an idle sync", len(written), 0)
    finish()


if __name__ == "__main__":
    main()
