"""Builds with their exact profiles, and BOLT's way of carrying one to another."""

import re
from collections import Counter
from pathlib import Path

from harness import BLOCKMARK, LLVM, Command, corpus, run, workload

Edges = Counter[tuple[str, int, int]]


class Build:
    """A corpus program, with its exact profile in blockmark's and BOLT's formats."""

    def __init__(self, scratch: Path, program: str, variant: str = "O2") -> None:
        self.folder = corpus(program, variant)
        self.binary = self.folder / "program"
        self.arguments = workload(program)
        stem = scratch / f"{program}-{variant}"
        self.profile, self.yaml = Path(f"{stem}.profile"), Path(f"{stem}.yaml")
        if not self.yaml.exists():
            exact, fdata = f"{stem}.exact", f"{stem}.fdata"
            run(BLOCKMARK, "record", "--exact", "-o", exact, "--", self.binary, *self.arguments)
            run(BLOCKMARK, "attribute", self.binary, exact, "-o", self.profile)
            options = ["--binary", str(self.binary), "--to=bolt", "-o", fdata]
            run(BLOCKMARK, "export", self.profile, *options)
            run(*self.bolt(fdata, self.yaml))

    def bolt(self, profile: str | Path, output: Path) -> Command:
        """Makes BOLT attach a profile and write it back, without optimising anything."""
        flags = ["--infer-stale-profile", "--profile-format=yaml", "-o", "/dev/null"]
        return [LLVM / "llvm-bolt", self.binary, "-data", profile, "-w", output, *flags]


def bolt_edges(yaml: Path) -> Edges:
    edges: Edges = Counter()
    for function in re.split(r"^  - name: +", yaml.read_text(), flags=re.MULTILINE)[1:]:
        name = function.split("\n", 1)[0]
        for block in re.split(r"- bid: +", function)[1:]:
            source = int(block.split("\n", 1)[0])
            for target, count in re.findall(r"\{ bid: (\d+),\s+cnt: (\d+)", block):
                edges[name, source, int(target)] += int(count)
    return edges


def bolt_overlap(old: Build, new: Build, scratch: Path) -> float:
    """Edge overlap of BOLT's inferred profile with the exact one, on BOLT's own graph."""
    run(*new.bolt(old.yaml, scratch / "inferred.yaml"))
    inferred, exact = bolt_edges(scratch / "inferred.yaml"), bolt_edges(new.yaml)
    totals = inferred.total(), exact.total()
    return sum(min(inferred[edge] / totals[0], count / totals[1]) for edge, count in exact.items())
