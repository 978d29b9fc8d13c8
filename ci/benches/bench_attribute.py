"""A million SQLite samples to a sample profile: time and heap beside llvm-profgen."""

import os
import re
import struct
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BLOCKMARK, LLVM, Command, Targets, corpus, measure, run, workload

PROGRAM = "sqlite-3.49.1"
SAMPLES = 1_000_000
BOTH = '"$0" attribute "$1" "$2" -o "$3" && "$0" export "$3" --binary "$1" --to llvm -o "$3.llvm"'


def record(binary: Path, data: Path) -> None:
    """Records at least SAMPLES samples of 32 entries."""
    command: Command = [BLOCKMARK, "record", "--engine=qemu", "-o", data]
    program: Command = ["--", binary, *workload(PROGRAM)]
    run(*command, "--exact", *program)
    account = run(BLOCKMARK, "attribute", binary, data, "-o", os.devnull, "--format=json")
    taken = int(re.findall(r'"total": (\d+)', account)[0])
    run(*command, f"--period={taken // SAMPLES}", *program)


def heap(command: Command, feed: Command = ("true",)) -> float:
    """The most anonymous memory that a command holds, in MB: its heap and its stacks."""
    peak = 0
    with (
        subprocess.Popen(feed, stdout=subprocess.PIPE) as source,
        subprocess.Popen(command, stdin=source.stdout) as process,
    ):
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"RssAnon:\s*(\d+)", status))])
            time.sleep(0.001)
    if process.returncode != 0:
        raise SystemExit(f"{command} failed")
    return peak / 1024


def tenfold(data: Path, longer: Path) -> None:
    """Writes a perf.data with the records of another ten times over, and no feature sections."""
    with data.open("rb") as source, longer.open("wb") as target:
        start, size = struct.unpack_from("<QQ", source.read(56), 40)
        source.seek(0)
        head, records = bytearray(source.read(start)), source.read(size)
        struct.pack_into("<Q48x", head, 48, 10 * size)
        target.writelines([head, *[records] * 10])


def branch_counts(fdata: Path) -> set[str]:
    """BOLT's branch data, less what starts in the PLT."""
    lines = fdata.read_text().splitlines()
    return {line for line in lines if not re.match(r"1 \S*(@PLT|\.plt) ", line)}


def main() -> None:
    targets = Targets()
    binary = corpus(PROGRAM) / "program"
    with tempfile.TemporaryDirectory() as name:
        data, text, longer, ours, theirs = (
            Path(name) / file for file in ["perf.data", "perf.txt", "longer", "ours", "theirs"]
        )
        record(binary, data)
        run("sh", "-c", 'perf script --show-mmap-events -F ip,brstack -i "$0" >"$1"', data, text)
        os.sync()

        profgen: Command = [LLVM / "llvm-profgen", "--format=text", "--binary", binary]
        for form, samples, option, runs, target in [
            ("text", text, "--perfscript", 5, 10),
            ("perf.data", data, "--perfdata", 3, 30),
        ]:
            print(f"{form}, {samples.stat().st_size / 1e9:.2f} GB:")
            commands: dict[str, Command] = {
                "attribute and export": ["sh", "-c", BOTH, BLOCKMARK, binary, samples, ours],
                "llvm-profgen": [*profgen, option, samples, "--output", theirs],
            }
            # Or the first to run would fetch it from the disk for the other.
            run("wc", "-l", samples)
            own, peer = measure(commands, runs).values()
            targets.at_least(f"times faster on {form}", peer.seconds / own.seconds, target)
            same = ours.with_suffix(".llvm").read_bytes() == theirs.read_bytes()
            targets.at_least(f"same bytes as llvm-profgen from {form}", same, 1)

        run(BLOCKMARK, "export", ours, "--binary", binary, "--to=bolt", "-o", longer)
        run(LLVM / "perf2bolt", binary, "-p", data, "-o", theirs)
        different = branch_counts(longer) ^ branch_counts(theirs)
        targets.at_most("lines that differ from perf2bolt's", len(different), 0)

        tenfold(data, longer)
        attribute: Command = [BLOCKMARK, "-q", "attribute", "-o", ours, binary]
        for form, once, ten_times in [
            ("text", heap([*attribute, text]), heap([*attribute, "-"], ["cat", *[text] * 10])),
            ("perf.data", heap([*attribute, data]), heap([*attribute, longer])),
        ]:
            targets.at_most(f"MB of heap on {form}", max(once, ten_times), 100)
            targets.at_most(
                f"heap on {form}, ten times the samples over once", ten_times / once, 1.1
            )
        export: Command = [BLOCKMARK, "export", ours, "--binary", binary, "--to=llvm"]
        targets.at_most("MB of heap in export", heap([*export, "-o", theirs]), 100)
    targets.finish()


main()
