"""The alert lifecycle over raw observations on a scheduler and two executors, beside `sql` on one machine.

All share this machine, so this shows what the work costs and how it grows, not a gain in speed.
"""

import os
import tempfile
from contextlib import ExitStack

from harness import Failed, Lake, arguments, finish, lakes, megabytes, seconds, verdict
from inputs import SYNC_METRICS, observations
from servers import cpu_seconds, free_address, is_up, peak_megabytes, running

EXECUTORS = 2
# Each task then sorts about this many observations.
TASK_OBSERVATIONS = 250_000


def measure(lake: Lake, count: int, memory: int) -> None:
    address, partitions = free_address(), max(4, count // TASK_OBSERVATIONS)
    with tempfile.TemporaryDirectory() as work, ExitStack() as nodes:
        nodes.enter_context(running(lake.command("cluster", "scheduler", "--listen", address), {}, address))
        executors = []
        for _ in range(EXECUTORS):
            own = free_address()
            flags = [f"--scheduler=df://{address}", f"--result-port={own.split(':')[1]}"]
            command = lake.command("cluster", "executor", *flags, f"--memory-limit={memory}")
            executors.append(nodes.enter_context(running(command, {"TMPDIR": work}, own)))
        if not is_up(address, "/readyz"):
            raise Failed("no executor has joined")
        query, answers = ["sql", "--format=csv", SYNC_METRICS], []
        remote = [f"--cluster=df://{address}", f"--partitions={partitions}"]
        wall = seconds(lambda: answers.append(lake.output(*query, *remote)))
        cpu, peak = sum(map(cpu_seconds, executors)), max(map(peak_megabytes, executors))
    print(f"{count:,} observations, {megabytes(lake.folder):.0f} MB, {partitions} partitions")
    print(f"{'cluster':<12}{wall:8.3f} s {cpu:8.2f} s CPU {peak:7.0f} MB an executor")
    print(f"{'one machine':<12}{lake(*query)}")
    verdict(f"{count:,} observations: the answers are the same", answers == [lake.output(*query)])


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--alerts", type=int, nargs="+", default=[200_000, 2_000_000])
    parser.add_argument("--memory", type=int, default=1024, help="each executor's limit, in MiB")
    options = parser.parse_args()
    [lake] = lakes(options, "cluster-lake")
    if "not in this build" in lake.output("cluster", "--help"):
        print(f"skipped: {options.binary} was built without `--features cluster`")
        finish()
    for alerts in options.alerts:
        lake.emptied()("import", observations(options, alerts))
        os.sync()
        count = lake.output("sql", "--format=csv", "select count(*) from alert_observation").split()[1]
        measure(lake, int(count), options.memory)
    finish()


if __name__ == "__main__":
    main()
