"""Recording under QEMU: slowdown, memory over a longer run, and samples against exact counts."""

import json
import statistics
import tempfile
from pathlib import Path

from harness import BLOCKMARK, Command, Targets, corpus, measure, run, workload

SAMPLES = 100_000
SEEDS = 5


def attribute(binary: Path, recording: Path) -> tuple[Path, int]:
    """A recording's profile, and how many samples or taken branches it holds."""
    profile = recording.with_suffix(".profile")
    account = run(BLOCKMARK, "attribute", binary, recording, "-o", profile, "--format=json")
    return profile, json.loads(account)["binaries"][0]["recordings"][0]["total"]


def bench(name: str, folder: Path, targets: Targets) -> None:
    print(name)
    binary = corpus(name) / "program"
    native: Command = [binary, *workload(name)]
    exact, data = folder / "exact", folder / "perf.data"
    record: Command = [BLOCKMARK, "record", "--engine=qemu", "-o"]
    modes: dict[str, Command] = {
        "exact": [*record, exact, "--exact", "--", *native],
        "sampled": [*record, data, "--", *native],
    }
    costs = measure({"native": native, "QEMU alone": ["qemu-x86_64", *native], **modes}, runs=3)
    truth, taken = attribute(binary, exact)
    rounds = str(3 * int(str(native[-1])))
    longer = measure({f"{m}, longer": [*c[:-1], rounds] for m, c in modes.items()}, runs=1)
    alone = measure({"native": native, "native, longer": [*native[:-1], rounds]}, runs=1)
    own_growth = alone["native, longer"].megabytes - alone["native"].megabytes
    for mode in modes:
        targets.at_most(
            f"{name} {mode} slowdown", costs[mode].seconds / costs["native"].seconds, 20
        )
        growth = (longer[f"{mode}, longer"].megabytes - own_growth) / costs[mode].megabytes
        targets.at_most(f"{name} {mode} memory, 3 times the work over once", growth, 1.1)

    overlaps = []
    for seed in range(SEEDS):
        run(*record, data, f"--period={taken // SAMPLES + 1}", f"--seed={seed}", "--", *native)
        sampled, _ = attribute(binary, data)
        comparison = json.loads(run(BLOCKMARK, "diff", truth, sampled, "--format=json"))
        overlaps.append(comparison["edge_overlap"])
    print(f"  edge overlap with {SEEDS} seeds: {min(overlaps):.4f} to {max(overlaps):.4f}")
    overlap = statistics.median(overlaps)
    targets.at_least(f"{name} edge overlap of {SAMPLES:,} samples", overlap, 0.99)


def main() -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        for name in ["lua-5.4.7", "sqlite-3.49.1"]:
            bench(name, Path(folder), targets)
    targets.finish()


if __name__ == "__main__":
    main()
