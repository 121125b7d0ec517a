"""Just enough of S3, over a local folder, to count the requests of a command."""

import threading
from collections.abc import Callable, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote


def requests(root: Path, command: Callable[[Mapping[str, str]], object]) -> int:
    """How many requests `command` makes, given an environment in which the folders of `root` are buckets."""
    seen: list[str] = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def place(self) -> Path:
            seen.append(self.path)
            return root / unquote(self.path).lstrip("/")

        def answer(self, status: int, body: bytes = b"", span: str | None = None) -> None:
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", '"none"')
            if span:
                self.send_header("Content-Range", span)
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self) -> None:
            path, wanted = self.place(), self.headers["Range"]
            if not path.is_file():
                self.answer(404)
            elif wanted:
                first, last = map(int, wanted.removeprefix("bytes=").split("-"))
                with path.open("rb") as file:
                    file.seek(first)
                    self.answer(206, file.read(last - first + 1), f"bytes {first}-{last}/{path.stat().st_size}")
            else:
                self.answer(200, path.read_bytes())

        def do_PUT(self) -> None:
            path, body = self.place(), self.rfile.read(int(self.headers["Content-Length"]))
            if self.headers["If-None-Match"] and path.exists():
                return self.answer(412)
            path.parent.mkdir(parents=True, exist_ok=True)
            # The folder may be a hard-linked copy.
            path.unlink(missing_ok=True)
            path.write_bytes(body)
            return self.answer(200)

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        command({"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": "bench", "AWS_SECRET_ACCESS_KEY": "bench"})
        server.shutdown()
    return len(seen)
