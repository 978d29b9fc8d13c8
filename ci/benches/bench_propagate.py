"""Stale profiles: accuracy beside BOLT and LLVM's rule, confidence, layout, and speed."""

import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness import BLOCKMARK, LLVM, Command, Targets, measure, run
from stale import Build, bolt_overlap

# Old, new, and the edge overlap required. The Rust pair was never used for tuning.
PAIRS: list[tuple[str, str, float | None]] = [
    ("lua-5.4.6", "lua-5.4.7", 0.994),
    ("sqlite-3.46.0", "sqlite-3.49.1", 0.985),
    ("sqlite-3.46.0", "sqlite-3.55.0", 0.86),
    ("sqlite-3.49.1", "sqlite-3.49.1 O3", 0.94),
    ("sqlite-3.49.1 clang19", "sqlite-3.49.1", 0.96),
    ("lua-5.4.7", "lua-5.4.7", 1),
    ("cmark-0.10.3", "cmark-0.13.0", None),
]
SIGNALS = ["hashes", "callees", "literals", "locations", "edges", "inlining", "renames", "callers"]
BANDS = [(0.0, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 1.0), (1.0, 2.0)]

Document = dict[str, Any]


def carry(old: Build, new: Build, scratch: Path, *flags: str) -> tuple[Document, Document]:
    """What propagate says of its result, and how that compares with the exact profile."""
    carried = scratch / "carried"
    said = run(
        BLOCKMARK, "propagate", old.profile, new.binary, "-o", carried, "--format=json", *flags
    )
    compared = run(BLOCKMARK, "diff", carried, new.profile, "--format=json")
    return json.loads(said), json.loads(compared)


def llvm_overlap(old: Build, new: Build, scratch: Path) -> float:
    """0 if the rule pairs so little that the builds pass for different programs."""
    try:
        return float(carry(old, new, scratch, "--matcher=llvm")[1]["edge_overlap"])
    except SystemExit as failure:
        if "of another program" not in str(failure):
            raise
        return 0


def accuracy(scratch: Path, targets: Targets) -> None:
    # For each function: its confidence, its share of the edges, and how much of that is wrong.
    functions: list[tuple[float, float, float]] = []
    for before, after, required in PAIRS:
        old, new = Build(scratch, *before.split()), Build(scratch, *after.split())
        said, compared = carry(old, new, scratch)
        ours, bolt = compared["edge_overlap"], bolt_overlap(old, new, scratch)
        llvm = llvm_overlap(old, new, scratch)
        print(f"{before} to {after}: LLVM's rule {llvm:.4f}, BOLT {bolt:.4f}, blockmark {ours:.4f}")
        targets.at_least("edge overlap", round(ours, 9), required or round(max(llvm, bolt), 4))
        if before == after:
            continue
        without = (
            f"{signal} {carry(old, new, scratch, '--without', signal)[1]['edge_overlap']:.4f}"
            for signal in SIGNALS
        )
        print(f"  without {', '.join(without)}")
        confidence = {(one["name"], one["unit"]): one["confidence"] for one in said["functions"]}
        for one in compared["functions"]:
            # A function that got no counts has no confidence either.
            sure = confidence.get((one["name"], one["unit"]))
            if sure is not None and one["edge_overlap"] is not None:
                functions.append((sure, one["edge_shares"][1], one["edge_overlap"]))

    print("Each function's own edge overlap by its confidence, over all pairs")
    means = []
    for low, high in BANDS:
        band = [(share, overlap) for sure, share, overlap in functions if low <= sure < high]
        means.append(sum(overlap for _, overlap in band) / len(band))
        weighted = sum(s * overlap for s, overlap in band) / sum(s for s, _ in band)
        print(
            f"  from {low}: {len(band)} functions, mean {means[-1]:.4f}, by weight {weighted:.4f}"
        )
    steps = [higher - lower for lower, higher in zip(means, means[1:], strict=False)]
    targets.at_least("least gain from one band to the next", min(steps), 0)


def laid_out(build: Build, profile: Path, output: Path) -> Path:
    """The build again, with its blocks and functions in the order that a profile gives."""
    clusters, code = f"{output}.clusters", f"{output}.o"
    run(BLOCKMARK, "export", profile, "--to", "propeller", "-o", clusters)
    flags = ["-O2", "-relocation-model=pic", "-function-sections", "-filetype=obj"]
    bitcode = build.folder / "program.bc"
    run(LLVM / "llc", *flags, f"-basic-block-sections={clusters}", bitcode, "-o", code)
    order = f"-Wl,--symbol-ordering-file={clusters}.order"
    run(LLVM / "clang", "-fuse-ld=lld", order, code, "-lm", "-o", output)
    return output


def taken_branches(command: Command, scratch: Path) -> tuple[int, str]:
    """How many a command takes, and what it prints."""
    record: Command = [BLOCKMARK, "record", "--exact", "-o", scratch / "taken", "--", *command]
    done = subprocess.run(record, capture_output=True, text=True, check=True)
    return int(re.sub(r"\D", "", done.stderr.split("taken")[0])), done.stdout


def layout(old: Build, new: Build, scratch: Path, targets: Targets) -> None:
    print("SQLite 3.55.0, laid out from its own profile and from that of 3.46.0")
    carry(old, new, scratch)
    binaries = {
        "no profile": new.binary,
        "fresh": laid_out(new, new.profile, scratch / "fresh"),
        "propagated": laid_out(new, scratch / "carried", scratch / "propagated"),
    }
    commands = {name: [binary, *new.arguments] for name, binary in binaries.items()}
    runs = [taken_branches(command, scratch) for command in commands.values()]
    plain, fresh, propagated = (taken for taken, _ in runs)
    print(
        f"  taken branches: {plain:,} with no profile, {fresh:,} fresh, {propagated:,} propagated"
    )
    targets.at_most("different outputs", len({output for _, output in runs}), 1)
    targets.at_least("share of the cut kept", (plain - propagated) / (plain - fresh), 0.9)
    measure(commands, 21)

    for form in ["llvm", "bolt"]:
        carried, output = scratch / "carried", scratch / form
        run(BLOCKMARK, "export", carried, "--binary", new.binary, "--to", form, "-o", output)
    run(LLVM / "llvm-profdata", "show", "--sample", scratch / "llvm")
    bolted = scratch / "bolted"
    bolt: Command = [LLVM / "llvm-bolt", "-reorder-blocks=ext-tsp", "-data", scratch / "bolt"]
    run(*bolt, new.binary, "-o", bolted)
    taken, _ = taken_branches([bolted, *new.arguments], scratch)
    print(f"  laid out by BOLT from the same: {taken:,}")


def speed(old: Build, new: Build, scratch: Path, targets: Targets) -> None:
    print("SQLite 3.46.0 to 3.55.0, against BOLT's stale run")
    propagate: Command = [BLOCKMARK, "propagate", "-o", scratch / "carried"]
    costs = measure(
        {
            "propagate": [*propagate, old.profile, new.binary],
            "llvm-bolt": new.bolt(old.yaml, scratch / "inferred.yaml"),
        }
    )
    targets.at_least("speed-up", costs["llvm-bolt"].seconds / costs["propagate"].seconds, 1)

    print("Ten times the code, all of it run")
    commands: dict[str, Command] = {}
    for copies in (1, 10):
        before, after = (all_running(build, copies, scratch) for build in (old, new))
        run(BLOCKMARK, "record", "--period=10007", "-o", scratch / "data", "--", before, "1")
        run(BLOCKMARK, "attribute", before, scratch / "data", "-o", f"{before}.profile")
        commands[f"{copies}x"] = [*propagate, f"{before}.profile", after]
    costs = measure(commands, 3)
    # A tenth is allowed for noise.
    targets.at_most("growth of time", costs["10x"].seconds / costs["1x"].seconds, 11)


def all_running(build: Build, copies: int, scratch: Path) -> Path:
    """A program that runs several copies of a build, each under its own symbols."""
    original, stem = build.folder / "program.o", f"{build.profile}.{copies}"
    symbols = run(LLVM / "llvm-nm", "--defined-only", "-j", original).split()
    objects = [f"{stem}.{copy}.o" for copy in range(copies)]
    for copy, output in enumerate(objects):
        (scratch / "names").write_text("".join(f"{name} {name}_{copy}\n" for name in set(symbols)))
        run(LLVM / "llvm-objcopy", "--redefine-syms", scratch / "names", original, output)
    calls = "".join(f"int main_{n}(int, char **); main_{n}(argc, argv);" for n in range(copies))
    (scratch / "main.c").write_text(f"int main(int argc, char **argv) {{ {calls} }}")
    run(LLVM / "clang", "-fuse-ld=lld", scratch / "main.c", *objects, "-lm", "-o", stem)
    return Path(stem)


def main() -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        accuracy(scratch, targets)
        old, new = Build(scratch, "sqlite-3.46.0"), Build(scratch, "sqlite-3.55.0")
        layout(old, new, scratch, targets)
        speed(old, new, scratch, targets)
    targets.finish()


if __name__ == "__main__":
    main()
