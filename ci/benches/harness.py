"""What the benchmarks share: the corpus, timing side by side, and targets."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BLOCKMARK = ROOT / "target/release/blockmark"
LLVM = Path(subprocess.check_output(["llvm-config-22", "--bindir"], text=True).strip())

Command = Sequence[str | Path]


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """Runs a command that must succeed and returns its stdout."""
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


def corpus(program: str, variant: str = "O2") -> Path:
    """The folder of a build that ci/corpus makes."""
    return Path(run(ROOT / "ci/corpus", program, variant).strip())


def workload(program: str) -> list[str | Path]:
    """The arguments that a corpus program is profiled with."""
    return [ROOT / "ci/workloads/work.lua", "3"] if program.startswith("lua") else ["2"]


@dataclass
class Cost:
    """Wall time of each run, and the largest resident set of any process."""

    runs: list[float]
    megabytes: float

    @property
    def seconds(self) -> float:
        return statistics.median(self.runs)

    def __str__(self) -> str:
        spread = f"{min(self.runs):.3f} to {max(self.runs):.3f}"
        return f"{self.seconds:.3f} s ({spread}), {self.megabytes:.0f} MB"


def measure(commands: Mapping[str, Command], runs: int = 5) -> dict[str, Cost]:
    """Times the commands in turn, so that they meet the same noise, and prints their costs."""
    costs = {name: Cost([], 0) for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            # A direct child would start with this interpreter's peak memory as its own.
            with tempfile.NamedTemporaryFile("r") as peak:
                timed: Command = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *command]
                start = time.perf_counter()
                done = subprocess.run(
                    timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False
                )
                costs[name].runs.append(time.perf_counter() - start)
                if done.returncode != 0:
                    raise SystemExit(f"{name} failed:\n{done.stderr.decode(errors='replace')}")
                costs[name].megabytes = max(costs[name].megabytes, int(peak.read()) / 1024)
    for name, cost in costs.items():
        print(f"  {name}: {cost}")
    return costs


class Targets:
    """Prints each figure beside its target; `finish` exits 1 if any fell short."""

    def __init__(self) -> None:
        self.missed = False

    def at_least(self, what: str, value: float, target: float) -> None:
        self._state(what, value, f"at least {target}", value >= target)

    def at_most(self, what: str, value: float, target: float) -> None:
        self._state(what, value, f"at most {target}", value <= target)

    def _state(self, what: str, value: float, target: str, met: bool) -> None:
        self.missed |= not met
        print(f"{'met   ' if met else 'MISSED'} {what}: {value:.4g} (target: {target})")

    def finish(self) -> None:
        raise SystemExit(int(self.missed))
