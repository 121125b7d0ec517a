"""A `tickets` run with nothing to change, beside a `sync_metrics` query on the same lake."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, ClassVar

from harness import arguments, fresh, linked_copy, observations, run, side_by_side, target

ALERTS = 100_000
PAGE = 100
ENVIRONMENT = {"JIRA_EMAIL": "bench@example.com", "JIRA_API_TOKEN": "a benchmark token", "NO_PROXY": "127.0.0.1"}


class Jira(BaseHTTPRequestHandler):
    """A project with an open ticket for each of `markers`, none of which has changed lately."""

    markers: ClassVar[list[str]] = []
    requests = 0

    def do_GET(self) -> None:
        number = self.path.partition("/issue/")[2].partition("?")[0]
        self.answer(self.issue(int(number)) if number else {})

    def do_POST(self) -> None:
        query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        count = 0 if "updated >=" in query["jql"] else len(self.markers)
        start = int(query.get("nextPageToken", 0))
        end = min(start + PAGE, count)
        issues = [self.issue(number) for number in range(start, end)]
        self.answer({"issues": issues, "nextPageToken": str(end) if end < count else None})

    def issue(self, number: int) -> dict[str, Any]:
        fields = {"status": {"statusCategory": {"key": "new"}}, "labels": ["vulnlake", self.markers[number]]}
        return {"id": str(number), "key": f"SEC-{number}", "fields": fields}

    def answer(self, body: dict[str, Any]) -> None:
        Jira.requests += 1
        text = json.dumps(body).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_: Any) -> None:
        pass


def compare(name: str, vulnlake: list[str | Path], runs: int) -> bool:
    before = Jira.requests
    tickets, metrics = side_by_side(
        runs,
        {
            f"tickets, {name}": lambda: run([*vulnlake, "tickets"], ENVIRONMENT),
            f"sync_metrics, {name}": lambda: run([*vulnlake, "sql", "select * from sync_metrics"]),
        },
    ).values()
    is_quick = target(f"tickets / sync_metrics, {name}", tickets.wall / metrics.wall, 2)
    return target(f"requests a run, {name}", (Jira.requests - before) / runs, 2) and is_quick


def main() -> None:
    options = arguments(__doc__).parse_args()
    folder = fresh(options.work / "tickets")
    folder.mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Jira)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    config = folder / "vulnlake.toml"
    jira = f'url = "http://127.0.0.1:{server.server_port}"\nproject = "SEC"'
    config.write_text(f"[http]\npacing = false\n[tickets.jira]\n{jira}\n")

    def on(lake: Path) -> list[str | Path]:
        return [options.binary, "--config", config, "--lake", lake]

    imported = folder / "imported"
    run([*on(imported), "import", observations(options, ALERTS)])
    sql = "select concat_ws('-', 'vulnlake', repository_id, alert_number) from dependabot_alert_projection"
    command = [*on(imported), "sql", "--format", "csv", f"{sql} where lifecycle = 'open'"]
    Jira.markers = subprocess.check_output(command, text=True).split()[1:]
    print(f"adopting {len(Jira.markers):,} tickets: {run([*on(imported), 'tickets'], ENVIRONMENT)}")
    compacted = linked_copy(imported, folder / "compacted")
    run([*on(compacted), "compact"])
    results = [compare(lake.name, on(lake), options.runs) for lake in (imported, compacted)]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
