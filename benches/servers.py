"""The servers that benchmarks start, each on a free loopback port: `vulnlake serve`, MinIO and mocks."""

import hmac
import os
import socket
import subprocess
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import Command, Failed, Lake, fresh

KEY, SECRET = "bench-key", "bench-secret"


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def is_up(address: str, page: str | None) -> bool:
    """Whether `address` takes a connection, and serves `page` if one is given."""
    with suppress(OSError), closing(HTTPConnection(address, timeout=30)) as connection:
        connection.connect()
        if page is None:
            return True
        connection.request("GET", page)
        return connection.getresponse().status == 200
    return False


@contextmanager
def running(command: Command, env: Mapping[str, str], address: str, page: str | None = None) -> Iterator[int]:
    """A server's process, once it is up. Yields its id."""
    with subprocess.Popen(command, env={**os.environ, **env}, stdout=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + 120
            while not is_up(address, page):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise Failed(f"{command[0]} does not answer at {address}")
                time.sleep(0.05)
            yield server.pid
        finally:
            server.kill()


def peak_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@contextmanager
def receiver(lake: Lake) -> Iterator[tuple[str, int]]:
    """The webhook receiver. Yields its address and its process id."""
    address, env = free_address(), {**lake.env, "VULNLAKE_WEBHOOK_SECRET": SECRET, "VULNLAKE_LOG": "error"}
    with running(lake.command("serve", "--listen", address), env, address, "/healthz") as pid:
        yield address, pid


def signature(body: bytes) -> str:
    return "sha256=" + hmac.new(SECRET.encode(), body, "sha256").hexdigest()


def deliver(connection: HTTPConnection, body: bytes, delivery_id: str | None = None) -> None:
    """Send one webhook, and wait until it is committed."""
    headers = {
        "X-GitHub-Event": "dependabot_alert",
        "X-GitHub-Delivery": delivery_id or str(uuid.uuid4()),
        "X-Hub-Signature-256": signature(body),
    }
    connection.request("POST", "/webhook", body, headers)
    reply = connection.getresponse()
    said = reply.read()
    if reply.status != 200:
        raise Failed(f"the receiver answered {reply.status}: {said!r}")


@contextmanager
def postgres(lake: Lake) -> Iterator[str]:
    """The Postgres wire. Yields the URL that logs in."""
    address, env = free_address(), {**lake.env, "VULNLAKE_SQL_PASSWORD": SECRET, "VULNLAKE_LOG": "error"}
    with running(lake.command("serve", "--postgres", address), env, address):
        yield f"postgresql://vulnlake:{SECRET}@{address}/vulnlake"


def s3_env(address: str) -> dict[str, str]:
    """The environment in which `s3://` means the store at `address`."""
    keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
    return {**keys, "AWS_ENDPOINT_URL": f"http://{address}", "NO_PROXY": "127.0.0.1"}


@contextmanager
def minio(folder: Path) -> Iterator[str]:
    """MinIO with the bucket `lakes`. Yields its address."""
    (fresh(folder) / "lakes").mkdir(parents=True)
    address = free_address()
    env = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    with running(["minio", "server", "--quiet", "--address", address, folder], env, address, "/minio/health/cluster"):
        yield address
    fresh(folder)


class Handler(BaseHTTPRequestHandler):
    """A quiet handler that keeps its connection open."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # A command exits without reading what it no longer needs.
        with suppress(ConnectionError):
            super().handle()

    def body(self) -> bytes:
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def answer(self, status: int, body: bytes = b"", headers: Mapping[str, str] | None = None) -> None:
        self.send_response_only(status)
        for name, value in {"content-length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 1024


@contextmanager
def mock(handler: Callable[..., Handler]) -> Iterator[str]:
    """Serve in this process, with a thread for each connection. Yields the address."""
    with Server(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
