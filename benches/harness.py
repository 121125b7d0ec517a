"""What the benchmarks share: timing whole processes, their inputs, and a report against targets."""

import argparse
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
Command = Sequence[str | Path]


@dataclass(frozen=True)
class Timing:
    """Wall and CPU seconds, and peak resident memory in MB."""

    wall: float
    cpu: float
    memory: float

    def __str__(self) -> str:
        return f"{self.wall:8.3f} s {self.cpu:8.2f} s CPU {self.memory:7.0f} MB"


def arguments(description: str | None) -> argparse.ArgumentParser:
    """The flags of every benchmark."""
    target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--binary", type=Path, default=target / "release/vulnlake", help="a release build")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="holds bench/ and corpus/")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "vulnlake-bench")
    parser.add_argument("--runs", type=int, default=3)
    return parser


def run(command: Command, env: Mapping[str, str] | None = None, allowed: Sequence[int] = (0,)) -> Timing:
    """Time one process from start to exit, discarding its output."""
    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, env={**os.environ, **(env or {})})
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in allowed:
            errors.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{errors.read().decode()}")
    return Timing(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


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


def median(timings: Sequence[Timing]) -> Timing:
    return Timing(
        statistics.median(timing.wall for timing in timings),
        statistics.median(timing.cpu for timing in timings),
        statistics.median(timing.memory for timing in timings),
    )


def target(name: str, measured: float, limit: float) -> bool:
    """Print whether `measured` is at most `limit`."""
    is_met = measured <= limit
    print(f"{'met   ' if is_met else 'MISSED'} {name}: {measured:.3f}, limit {limit:.3f}")
    return is_met


def fresh(path: Path) -> Path:
    """`path`, with nothing there and nothing left for the disk to write."""
    shutil.rmtree(path, ignore_errors=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    os.sync()
    return path


def linked_copy(lake: Path, copy: Path) -> Path:
    """A lake's files never change, so hard links copy it."""
    shutil.copytree(lake, fresh(copy), copy_function=os.link)
    return copy


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def advisories(options: argparse.Namespace, copies: int) -> Path:
    """The corpus at `copies` times its size, as ndjson/, dumps/ and day/. Made once."""
    folder: Path = options.work / f"copies-{copies}"
    if not (folder / f"dumps/nvd-{copies - 1}.json.gz").exists():
        run([sys.executable, "-B", options.shared / "bench/scale.py", folder, "--copies", str(copies)])
    return folder


def observations(options: argparse.Namespace, alerts: int, seed: int = 1) -> Path:
    """A synthetic observation log. Made once."""
    log: Path = options.work / f"alerts-{alerts}-{seed}.ndjson"
    if not log.exists():
        log.parent.mkdir(parents=True, exist_ok=True)
        script = [sys.executable, options.shared / "bench/alerts.py", f"--alerts={alerts}", f"--seed={seed}"]
        with log.with_suffix(".part").open("wb") as out:
            subprocess.run(script, stdout=out, check=True)
        log.with_suffix(".part").rename(log)
    return log


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def wait_until_up(url: str) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        try:
            opener.open(url, timeout=5).close()
            return
        except OSError:
            time.sleep(0.1)
    sys.exit(f"nothing answers at {url}")


@contextmanager
def minio(folder: Path) -> Iterator[dict[str, str]]:
    """A MinIO server on loopback with the bucket `lakes`. Yields the environment that reaches it."""
    (fresh(folder) / "lakes").mkdir(parents=True)
    address, key, secret = free_address(), "bench-key", "bench-secret"
    own = {"MINIO_ROOT_USER": key, "MINIO_ROOT_PASSWORD": secret, "MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    command: Command = ["minio", "server", "--quiet", "--address", address, folder]
    with subprocess.Popen(command, env={**os.environ, **own}, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until_up(f"http://{address}/minio/health/cluster")
            yield {"AWS_ENDPOINT_URL": f"http://{address}", "AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret}
        finally:
            server.kill()
    fresh(folder)
