"""Recording under QEMU: slowdown, memory over a longer run, and samples against exact counts."""

import bisect
import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness import BLOCKMARK, LLVM, Command, Targets, corpus, measure, run, workload

SAMPLES = 100_000
DEPTH = 32
Counts = list[tuple[int, int, float]]


def numbers(body: bytes) -> Iterator[int]:
    value = shift = 0
    for byte in body:
        value, shift = value | (byte & 127) << shift, shift + 7
        if byte < 128:
            yield value
            value = shift = 0


def read_exact(path: Path, binary: Path) -> tuple[int, Counts, Counts]:
    """All taken branches, then the branches and ranges within the binary, as addresses."""
    body = path.read_bytes()[16:]
    fields = []
    position = 1
    for _ in range(2 * body[0]):
        length = next(numbers(body[position:]))
        position += (1 if length < 128 else 2) + length
        fields.append(body[position - length : position])
    module = fields[::2].index(bytes(binary))
    text = re.search(r"LOAD +(\w+) (\w+) .* R E", run(LLVM / "llvm-readelf", "-l", binary))
    assert text
    bias = int(text[2], 16) - int(text[1], 16)
    rest = numbers(body[position:])
    tables = [[[next(rest) for _ in range(5)] for _ in range(next(rest))] for _ in range(2)]
    branches, ranges = (
        [(a + bias, b + bias, float(n)) for m, a, k, b, n in table if m == k == module]
        for table in tables
    )
    return sum(row[4] for row in tables[0]), branches, ranges


def read_samples(path: Path, binary: Path) -> tuple[Counts, Counts]:
    """The branches and ranges that llvm-profgen finds."""
    raw = path.with_suffix(".raw")
    options = ["--skip-symbolization", "--use-offset=false", f"--output={raw}"]
    run(LLVM / "llvm-profgen", *options, f"--binary={binary}", f"--perfdata={path}")

    def rows(separator: str, scale: float) -> Counts:
        found = re.findall(rf"(\w+){separator}(\w+):(\d+)", raw.read_text())
        return [(int(a, 16), int(b, 16), int(n) * scale) for a, b, n in found]

    # A stack holds one range fewer than it holds branches.
    return rows("->", 1 / DEPTH), rows("-", 1 / (DEPTH - 1))


def edge_shares(binary: Path, branches: Counts, ranges: Counts) -> dict[tuple[int, int], float]:
    """Each edge between two blocks of a function, with its share of all such."""
    dump = run(LLVM / "llvm-readobj", "--bb-addr-map", "--elf-output-style=JSON", binary)
    owner = {}
    for entry in json.loads(dump)[0]["BBAddrMap"]:
        for part in entry["Function"]["BB Ranges"]:
            for block in part["BB Entries"]:
                owner[part["Base Address"] + block["Offset"]] = entry["Function"]["At"]
    starts = sorted(owner)
    edges: Counter[tuple[int, int]] = Counter()

    def add(source: int, target: int, count: float) -> None:
        if owner[source] == owner.get(target) != target:
            edges[source, target] += round(count * 1000)

    for source, target, count in branches:
        add(starts[bisect.bisect(starts, source) - 1], target, count)
    for start, end, count in ranges:
        for n in range(bisect.bisect(starts, start), bisect.bisect(starts, end)):
            add(starts[n - 1], starts[n], count)
    total = edges.total()
    return {edge: count / total for edge, count in edges.items()}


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
    taken, *truth = read_exact(exact, binary)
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

    run(*record, data, f"--period={taken // SAMPLES + 1}", "--", *native)
    expected = edge_shares(binary, *truth)
    sampled = edge_shares(binary, *read_samples(data, binary))
    overlap = sum(min(share, sampled.get(edge, 0)) for edge, share in expected.items())
    targets.at_least(f"{name} edge overlap of {SAMPLES:,} samples", overlap, 0.99)


def main() -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        for name in ["lua-5.4.7", "sqlite-3.49.1"]:
            bench(name, Path(folder), targets)
    targets.finish()


if __name__ == "__main__":
    main()
