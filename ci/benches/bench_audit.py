"""The audit of SQLite: its figures against LLVM's tools, its speed, and its growth."""

import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from harness import BLOCKMARK, LLVM, Targets, corpus, measure, run

SQLITE = "sqlite-3.49.1"
Site = dict[str, Any]


def sites_of(binary: Path) -> list[Site]:
    report = json.loads(run(BLOCKMARK, "audit", binary, "--format", "json", "--sites"))
    return [site for site in report["sites"] if site["location"]]


def differences(binary: Path, sites: list[Site]) -> int:
    """How many inline stacks differ from llvm-symbolizer's, in any field."""
    answers = subprocess.check_output(
        [LLVM / "llvm-symbolizer", "--no-debuginfod", "--output-style=JSON", "--obj", binary],
        input="\n".join(site["address"] for site in sites),
        text=True,
    )
    ours = ["function", "file", "line", "column", "discriminator", "decl_line"]
    theirs = ["FunctionName", "FileName", "Line", "Column", "Discriminator", "StartLine"]
    unlike: list[bool] = [
        [[frame[field] for field in ours] for frame in site["location"]]
        != [[frame[field] for field in theirs] for frame in json.loads(answer)["Symbol"]]
        for site, answer in zip(sites, answers.splitlines(), strict=True)
    ]
    return sum(unlike)


def on_line_zero(sites: list[Site], *kinds: str) -> int:
    chosen = [site for site in sites if site["kind"] in kinds]
    lost = len([site for site in chosen if site["status"] == "line-zero"])
    print(f"  {' or '.join(kinds)}: {lost} of {len(chosen)} on line 0")
    return lost


def sharing_raw_locations(sites: list[Site]) -> int:
    """Conditional branches whose inline stack, line and raw discriminator another one has too."""
    groups = Counter(
        tuple((frame["function"], frame["line"], frame["discriminator"]) for frame in stack)
        for stack in (site["location"] for site in sites if site["kind"] == "conditional-branch")
    )
    return sum(size for size in groups.values() if size > 1)


def link_copies(copies: int, folder: Path) -> Path:
    original, private = corpus(SQLITE) / "program.o", folder / "private.o"
    run(LLVM / "llvm-objcopy", "--wildcard", "--localize-symbol=*", original, private)
    output = folder / f"times-{copies}"
    run(LLVM / "clang", "-fuse-ld=lld", original, *[private] * (copies - 1), "-lm", "-o", output)
    return output


def main() -> None:
    targets = Targets()
    for variant, expected in [("shared", (221, 235)), ("picked", (0, 122))]:
        binary = corpus(SQLITE, variant) / "program"
        sites = sites_of(binary)
        print(f"{SQLITE}, {variant}: {len(sites)} calls and branches")
        calls = on_line_zero(sites, "call", "indirect-call")
        branches = on_line_zero(sites, "conditional-branch")
        sharing = sharing_raw_locations([site for site in sites if site["status"] != "line-zero"])
        print(f"  other conditional branches that share a raw location: {sharing}")
        error = abs(calls - expected[0]) + abs(branches - expected[1])
        targets.at_most(f"distance from the reference counts {expected}", error, 0)
        targets.at_most("locations unlike llvm-symbolizer's", differences(binary, sites), 0)

    print("The full audit, as JSON, against llvm-objdump -dl")
    library = corpus(SQLITE, "shared") / "program"
    audit: list[str | Path] = [BLOCKMARK, "audit", "--format", "json"]
    costs = measure(
        {"audit": [*audit, library], "llvm-objdump": [LLVM / "llvm-objdump", "-dl", library]}, 3
    )
    targets.at_least("speed-up", costs["llvm-objdump"].seconds / costs["audit"].seconds, 5)

    print("Ten times the code")
    with tempfile.TemporaryDirectory() as folder:
        costs = measure({f"{n}x": [*audit, link_copies(n, Path(folder))] for n in (1, 10)}, 3)
    # A tenth is allowed for noise.
    targets.at_most("growth of time", costs["10x"].seconds / costs["1x"].seconds, 11)
    targets.at_most("growth of memory", costs["10x"].megabytes / costs["1x"].megabytes, 11)
    targets.finish()


if __name__ == "__main__":
    main()
