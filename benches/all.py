"""Every benchmark, small and large, on inputs from one seed, and then one list of the met and missed targets."""

import random
import subprocess
import sys

from harness import MET, MISSED, MISSED_CODE, ROOT, arguments, finish, verdict

# `size` holds the largest inputs. A target's ratio is set for the usual size, so the small runs judge none.
SMALL = ["advisories --copies 1", "alerts --alerts 20000", "queries --copies 1 --alerts 20000"]
JUDGED = [
    "advisories",
    "alerts",
    "queries",
    "sync",
    "scanning",
    "exposure",
    "tickets",
    "upkeep audit",
    "upkeep age --days 40 --webhooks 10960",
    "upkeep compare",
    "interfaces",
    "skew",
    "size",
    "cluster",
]


def benchmark(line: str, flags: list[str]) -> list[tuple[str, bool]]:
    """Run one script and pass on what it prints. Returns each target's text and whether it was met."""
    print(f"\n== {line}", flush=True)
    script, *own = line.split()
    command = [sys.executable, "-B", "-u", str(ROOT / f"benches/{script}.py"), *own, *flags]
    targets = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for said in process.stdout or ():
            print(said, end="", flush=True)
            if said.startswith((MET, MISSED)) and line in JUDGED:
                targets.append((f"{line}: {said[len(MET) :].strip()}", said.startswith(MET)))
    return targets if process.returncode in (0, MISSED_CODE) else [*targets, (f"{line}: did not finish", False)]


def main() -> None:
    parser = arguments(__doc__)
    parser.set_defaults(seed=None)
    parser.add_argument("--only", nargs="+", choices=sorted({line.split()[0] for line in JUDGED}))
    options = parser.parse_args()
    seed = random.randrange(2, 1 << 31) if options.seed is None else options.seed
    print(f"--seed {seed} repeats this run", flush=True)
    flags = [f"--{name}={getattr(options, name)}" for name in ("binary", "shared", "work", "runs")] + [f"--seed={seed}"]
    lines = [line for line in SMALL + JUDGED if not options.only or line.split()[0] in options.only]
    try:
        targets = [target for line in lines for target in benchmark(line, flags)]
    finally:
        if options.seed is None:
            # Gigabytes that no later run would use.
            for log in options.work.glob(f"alerts-*-{seed}.*"):
                log.unlink()
    print(f"\n== Targets, with --seed {seed}")
    for text, is_met in sorted(targets, key=lambda target: not target[1]):
        verdict(text, is_met)
    finish()


if __name__ == "__main__":
    main()
