"""`hash` on SQLite: agreement with llc, CFG recovery, and speed beside llc and llvm-objdump."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness import BLOCKMARK, LLVM, Targets, corpus, measure, run

Block = dict[str, Any]
Table = dict[str, list[Block]]


def table(code: Path) -> Table:
    functions = json.loads(run(BLOCKMARK, "hash", code, "--format", "json"))["functions"]
    return {function["name"]: function["blocks"] for function in functions}


def compare(code: Path, other: Path, *options: str) -> Any:  # noqa: ANN401
    command = [str(BLOCKMARK), "verify", str(code), "--against", str(other), "--format", "json"]
    done = subprocess.run([*command, *options], stdout=subprocess.PIPE, check=False)
    return json.loads(done.stdout)["checks"][0]


def differing(comparison: Any, *fields: str) -> int:  # noqa: ANN401
    """How many blocks differ in these fields, or have no counterpart."""
    return sum(
        abs(function["blocks"][0] - function["blocks"][1])
        + max(function["fields"].get(field, 0) for field in fields)
        for function in comparison["functions"]
    )


def recovery(truth: Table, mapped: Table, recovered: Table) -> tuple[float, float]:
    """The shares found of the blocks that a branch leads to, and of jump tables' targets."""
    blocks, cases = [], []
    for name, from_llvm in truth.items():
        start = {block["id"]: block["address"] for block in mapped[name] if block["size"]}
        starts = [block["address"] for block in recovered[name]]
        wanted = set()
        for block, placed in zip(from_llvm, mapped[name], strict=True):
            targets = {start[target] for target in block["successors"] if target in start}
            if block["exit"] in ("branch", "jump", "switch"):
                wanted |= targets
            if block["exit"] == "switch":
                jump = next(other for other in recovered[name] if end(other) == end(placed))
                found = {starts[target] for target in jump["successors"]}
                cases += [target in found for target in targets]
        known = set(starts)
        blocks += [address in known for address in wanted]
    print(f"  {len(blocks)} blocks that a branch leads to, {len(cases)} jump-table targets")
    return sum(blocks) / len(blocks), sum(cases) / len(cases)


def end(block: Block) -> int:
    return int(block["address"], 16) + int(block["size"])


def main(scratch: Path) -> None:
    targets = Targets()
    build = corpus("sqlite-3.49.1")
    bitcode, built, executable = (build / f"program{suffix}" for suffix in (".bc", ".o", ""))
    again, stable, bare = scratch / "again.o", scratch / "stable.json", scratch / "bare"

    llc = ["-O2", "-relocation-model=pic", "-basic-block-address-map", "-emit-bb-hash"]
    costs = measure(
        {
            "llc": [LLVM / "llc", *llc, "-filetype=obj", bitcode, "-o", again],
            "hash bitcode": [BLOCKMARK, "hash", bitcode, "--format", "json", "-o", stable],
        },
        runs=3,
    )
    targets.at_most("time over llc's", costs["hash bitcode"].seconds / costs["llc"].seconds, 0.6)
    costs = measure(
        {
            "llvm-objdump -d": [LLVM / "llvm-objdump", "-d", executable],
            "hash executable": [BLOCKMARK, "hash", executable],
        }
    )
    speed = costs["llvm-objdump -d"].seconds / costs["hash executable"].seconds
    targets.at_least("speed over llvm-objdump's", speed, 3)

    runs = compare(built, again)
    unstable = differing(runs, "instructions")
    print(f"  two runs of llc disagree on {unstable} of {runs['block_count']} blocks")
    stable_fields = ("offset", "opcodes", "neighbours")
    every_field = (*stable_fields, "instructions")
    llvm22 = compare(bitcode, built, "--scheme", "llvm22")
    targets.at_most("llvm22 blocks unlike llc's", differing(llvm22, *stable_fields), 0)
    one_thread = compare(bitcode, stable, "-j1")
    targets.at_most("stable blocks that change with -j", differing(one_thread, *every_field), 0)
    linked = compare(built, executable, "--scheme", "portable")
    linked["functions"] = [function for function in linked["functions"] if function["blocks"][0]]
    targets.at_most("portable blocks that change in linking", differing(linked, *every_field), 0)

    run(LLVM / "llvm-objcopy", "--wildcard", "-R", "*.llvm_bb_addr_map", executable, bare)
    blocks, cases = recovery(table(stable), table(executable), table(bare))
    targets.at_least("blocks recovered without the map", blocks, 0.99)
    targets.at_least("jump-table targets recovered", cases, 1)
    targets.finish()


with tempfile.TemporaryDirectory() as folder:
    main(Path(folder))
