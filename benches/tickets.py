"""A `tickets` run with nothing to change, beside a `sync_metrics` query on the same lake."""

import json
from typing import Any, ClassVar

from harness import Lake, arguments, finish, fresh, lakes, side_by_side, target
from inputs import SYNC_METRICS, observations
from servers import Handler, mock

PAGE = 100
ENVIRONMENT = {"JIRA_EMAIL": "bench@example.com", "JIRA_API_TOKEN": "a benchmark token", "NO_PROXY": "127.0.0.1"}


class Jira(Handler):
    """A project with an open ticket for each of `markers`, none of which has changed lately."""

    markers: ClassVar[list[str]] = []
    requests = 0

    def do_GET(self) -> None:
        number = self.path.partition("/issue/")[2].partition("?")[0]
        self.answer_json(self.issue(int(number)) if number else {})

    def do_POST(self) -> None:
        query = json.loads(self.body())
        count = 0 if "updated >=" in query["jql"] else len(self.markers)
        start = int(query.get("nextPageToken", 0))
        end = min(start + PAGE, count)
        issues = [self.issue(number) for number in range(start, end)]
        self.answer_json({"issues": issues, "nextPageToken": str(end) if end < count else None})

    def issue(self, number: int) -> dict[str, Any]:
        fields = {"status": {"statusCategory": {"key": "new"}}, "labels": ["vulnlake", self.markers[number]]}
        return {"id": str(number), "key": f"SEC-{number}", "fields": fields}

    def answer_json(self, body: dict[str, Any]) -> None:
        Jira.requests += 1
        self.answer(200, json.dumps(body).encode())


def compare(name: str, lake: Lake, runs: int) -> None:
    before = Jira.requests
    cases = {f"tickets, {name}": lambda: lake("tickets"), f"sync_metrics, {name}": lambda: lake("sql", SYNC_METRICS)}
    tickets, metrics = side_by_side(runs, cases).values()
    target(f"tickets / sync_metrics, {name}", tickets.wall / metrics.wall, 2)
    target(f"requests a run, {name}", (Jira.requests - before) / runs, 2)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--alerts", type=int, default=100_000)
    options = parser.parse_args()
    config = fresh(options.work / "tickets") / "vulnlake.toml"
    config.parent.mkdir()
    env = {**ENVIRONMENT, "VULNLAKE_CONFIG": str(config)}
    imported, compacted = lakes(options, "tickets/imported", "tickets/compacted", env=env)
    with mock(Jira) as address:
        config.write_text(f'[http]\npacing = false\n[tickets.jira]\nurl = "http://{address}"\nproject = "SEC"\n')
        imported("import", observations(options, options.alerts))
        sql = "select concat_ws('-', 'vulnlake', repository_id, alert_number) from dependabot_alert_projection"
        Jira.markers = imported.output("sql", "--format", "csv", f"{sql} where lifecycle = 'open'").split()[1:]
        print(f"adopting {len(Jira.markers):,} tickets: {imported('tickets')}")
        compacted.copied_from(imported)("compact")
        for lake in (imported, compacted):
            compare(lake.folder.name, lake, options.runs)
    finish()


if __name__ == "__main__":
    main()
