"""S3 on loopback that records every request: a slow proxy for a real store, or just enough of S3 over a folder."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote

from servers import Handler, mock, s3_env


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: dict[str, str]


@dataclass(frozen=True)
class Request:
    """One request, with its times by `time.perf_counter`."""

    start: float
    end: float
    method: str
    path: str
    span: str
    status: int
    size: int


Store = Callable[[Handler, bytes], Reply]


def forward(upstream: str, request: Handler, body: bytes) -> Reply:
    """Ask the store at `upstream`. The headers go unchanged, so the signature still holds."""
    with closing(HTTPConnection(upstream)) as connection:
        connection.request(request.command, request.path, body, dict(request.headers.items()))
        reply = connection.getresponse()
        headers = {name.lower(): value for name, value in reply.getheaders()}
        for name in ("connection", "transfer-encoding"):
            headers.pop(name, None)
        return Reply(reply.status, reply.read(), headers)


def listing(root: Path, url: str) -> bytes:
    """The files straight under a prefix, on one page."""
    bucket, _, query = url.partition("?")
    prefix = parse_qs(query)["prefix"][0]
    stamp = "<LastModified>2026-01-01T00:00:00Z</LastModified>"
    files = sorted((root / bucket.strip("/") / prefix).glob("*.*"))
    items = (f"<Key>{prefix}{file.name}</Key><Size>{file.stat().st_size}</Size>{stamp}" for file in files)
    return f"<ListBucketResult>{''.join(f'<Contents>{item}</Contents>' for item in items)}</ListBucketResult>".encode()


def from_folder(root: Path, request: Handler, body: bytes) -> Reply:
    """Whole and ranged GET, PUT and listing, with the folders of `root` as buckets."""
    path, headers = root / unquote(request.path).lstrip("/"), {"etag": '"none"'}
    if request.command == "PUT":
        if request.headers["If-None-Match"] and path.exists():
            return Reply(412, b"", headers)
        path.parent.mkdir(parents=True, exist_ok=True)
        # The folder may be a hard-linked copy.
        path.unlink(missing_ok=True)
        path.write_bytes(body)
        return Reply(200, b"", headers)
    if "list-type=2" in request.path:
        return Reply(200, listing(root, request.path), headers)
    if request.command != "GET" or "?" in request.path:
        return Reply(501, b"", headers)
    if not path.is_file():
        return Reply(404, b"", headers)
    if not (wanted := request.headers["Range"]):
        return Reply(200, path.read_bytes(), headers)
    first, last = map(int, wanted.removeprefix("bytes=").split("-"))
    with path.open("rb") as file:
        file.seek(first)
        headers["content-range"] = f"bytes {first}-{last}/{path.stat().st_size}"
        return Reply(206, file.read(last - first + 1), headers)


class Recorder(Handler):
    def __init__(self, store: Store, delay: float, log: list[Request], *args: Any) -> None:
        self.store, self.delay, self.log = store, delay, log
        super().__init__(*args)

    def record(self) -> None:
        start, body = time.perf_counter(), self.body()
        time.sleep(self.delay)
        reply = self.store(self, body)
        # Before the answer, so that the log is whole by the time the command ends.
        span, size = self.headers.get("Range", ""), len(body) + len(reply.body)
        self.log.append(Request(start, time.perf_counter(), self.command, unquote(self.path), span, reply.status, size))
        self.answer(*reply)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = record


@contextmanager
def counting(store: Store, delay: float = 0) -> Iterator[tuple[dict[str, str], list[Request]]]:
    """Serve `store`, with `delay` seconds added to each request. Yields the environment that reaches it, and its log."""
    log: list[Request] = []
    with mock(partial(Recorder, store, delay, log)) as address:
        yield s3_env(address), log


def depths(requests: Sequence[Request]) -> dict[Request, int]:
    """Each request's place in the longest run of requests of which each began after the one before had ended."""
    found: dict[Request, int] = {}
    for request in sorted(requests, key=lambda request: request.start):
        found[request] = 1 + max((depth for other, depth in found.items() if other.end <= request.start), default=0)
    return found


def round_trips(requests: Sequence[Request]) -> int:
    """How many requests were made one after another. Work on the CPU between requests can only raise this."""
    return max(depths(requests).values(), default=0)


def timeline(requests: Sequence[Request], start: float) -> Iterator[str]:
    """A line for each request: its round trip, its milliseconds since `start`, and what it was."""
    for one, depth in depths(requests).items():
        times = f"{1000 * (one.start - start):7.0f} {1000 * (one.end - start):7.0f}"
        yield f"{depth:6} {times}  {one.method:<6} {one.status} {one.size:>10,} B  {one.path} {one.span}".rstrip()
