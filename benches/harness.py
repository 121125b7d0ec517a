"""What every benchmark shares: its flags, timing whole processes, and a report against targets."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parent.parent
MET, MISSED = "met   ", "MISSED"
# Apart from 1, with which a script fails, and 2, which is wrong usage.
MISSED_CODE = 3
Command = Sequence[str | Path]

verdicts: list[bool] = []


class Failed(SystemExit):
    """A command went wrong. Uncaught, this ends the benchmark with the message."""


@dataclass(frozen=True)
class Timing:
    """Wall and CPU seconds, and peak resident memory in MB."""

    wall: float
    cpu: float
    memory: float

    def __str__(self) -> str:
        return f"{self.wall:8.3f} s {self.cpu:8.2f} s CPU {self.memory:7.0f} MB"


@dataclass(frozen=True)
class Lake:
    """The binary, pointed at one lake. Calling it times a command."""

    binary: Path
    place: Path | str
    env: Mapping[str, str] = field(default_factory=dict)

    def command(self, *args: str | Path) -> Command:
        return [self.binary, "--lake", self.place, *args]

    def __call__(self, *args: str | Path, allowed: Sequence[int] = (0,), timeout: float | None = None) -> Timing:
        return run(self.command(*args), self.env, allowed, timeout)

    def output(self, *args: str | Path) -> str:
        done = subprocess.run(self.command(*args), env={**os.environ, **self.env}, capture_output=True, check=False)
        if done.returncode:
            raise Failed(done.stderr.decode())
        return done.stdout.decode()

    @property
    def folder(self) -> Path:
        return Path(self.place)

    def emptied(self) -> "Lake":
        fresh(self.folder)
        return self

    def copied_from(self, other: "Lake") -> "Lake":
        """A lake's files never change, so hard links copy it."""
        shutil.copytree(other.folder, fresh(self.folder), copy_function=os.link)
        return self


def arguments(description: str | None) -> argparse.ArgumentParser:
    """The flags of every benchmark."""
    target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--binary", type=Path, default=target / "release/vulnlake", help="a release build")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="holds bench/ and corpus/")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "vulnlake-bench")
    parser.add_argument("--runs", type=int, default=3, help="of each case whose median is reported")
    parser.add_argument("--seed", type=int, default=1, help="for the inputs that are drawn at random")
    return parser


def lakes(options: argparse.Namespace, *names: str, env: Mapping[str, str] | None = None) -> list[Lake]:
    """Lakes in these folders of the work folder."""
    return [Lake(options.binary, options.work / name, env or {}) for name in names]


def run(
    command: Command, env: Mapping[str, str] | None = None, allowed: Sequence[int] = (0,), timeout: float | None = None
) -> Timing:
    """Time one process from start to exit, discarding its output. Its peak memory starts from this process's."""
    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, env={**os.environ, **(env or {})})
        alarm = threading.Timer(timeout or threading.TIMEOUT_MAX, process.kill)
        alarm.daemon = True
        alarm.start()
        _, status, usage = os.wait4(process.pid, 0)
        timing = Timing(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
        process.returncode = os.waitstatus_to_exitcode(status)
        alarm.cancel()
        if process.returncode not in allowed:
            errors.seek(0)
            words = " ".join(map(str, command))
            raise Failed(f"{words} ended with {process.returncode} after {timing}\n{errors.read().decode()}")
    return timing


def duckdb_peer(options: argparse.Namespace, script: str, source: Path) -> Timing:
    """Time a DuckDB baseline, which writes to the folder `duckdb`."""
    return run([sys.executable, options.shared / "bench" / script, source, fresh(options.work / "duckdb")])


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def side_by_side(runs: int, cases: Mapping[str, Callable[[], Timing]]) -> dict[str, Timing]:
    """Run the cases in turn, `runs` times over, and print and return the medians of each."""
    timings: dict[str, list[Timing]] = {name: [] for name in cases}
    for _ in range(runs):
        for name, case in cases.items():
            timings[name].append(case())
    medians = {name: median(own) for name, own in timings.items()}
    for name, timing in medians.items():
        print(f"{name:<46}{timing}", flush=True)
    return medians


def in_order(title: str, lake: Lake, commands: Mapping[str, Command], timeout: float | None) -> dict[str, Timing]:
    """Time each command once on a new lake. One that fails is a missed target, and the rest still run."""
    print(f"\n{title}", flush=True)
    lake.emptied()
    timings: dict[str, Timing] = {}
    for name, command in commands.items():
        try:
            timings[name] = lake(*command, timeout=timeout)
            print(f"{name:<46}{timings[name]}", flush=True)
        except Failed as failure:
            print(failure)
            verdict(f"{title}: {name} failed", is_met=False)
            if not timings:
                break
    return timings


def median(timings: Sequence[Timing]) -> Timing:
    return Timing(
        statistics.median(timing.wall for timing in timings),
        statistics.median(timing.cpu for timing in timings),
        statistics.median(timing.memory for timing in timings),
    )


def verdict(text: str, is_met: bool) -> None:
    verdicts.append(is_met)
    print(f"{MET if is_met else MISSED} {text}", flush=True)


def target(name: str, measured: float, limit: float) -> None:
    """Report whether `measured` is at most `limit`."""
    verdict(f"{name}: {measured:.3f}, limit {limit:.3f}", measured <= limit)


def growth(title: str, small: Mapping[str, Timing], large: Mapping[str, Timing], factor: float, limit: float) -> None:
    """Report each command's time per record on an input `factor` times as large, against that on the small one."""
    for name, timing in large.items():
        if name in small:
            target(f"{title}: {name}, time per record, large / small", timing.wall / factor / small[name].wall, limit)


def finish() -> NoReturn:
    """End the benchmark, with an exit code that says whether a target was missed."""
    sys.exit(0 if all(verdicts) else MISSED_CODE)


def fresh(path: Path) -> Path:
    """`path`, with nothing there and nothing left for the disk to write."""
    shutil.rmtree(path, ignore_errors=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    os.sync()
    return path


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6
