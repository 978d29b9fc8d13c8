"""Merging 1,000 SQLite profiles, beside llvm-profdata on their exports."""

import shutil
import tempfile
from pathlib import Path

from harness import BLOCKMARK, LLVM, Command, Targets, corpus, measure, run, workload

PROGRAM = "sqlite-3.49.1"
PROFILES = 1000
# Each is of its own samples. The rest are copies, which neither tool takes any notice of.
DISTINCT = 50


def hosts(folder: Path) -> list[Path]:
    """Profiles of about 16,000 samples each, and beside each its export."""
    binary, data = corpus(PROGRAM) / "program", folder / "perf.data"
    record: Command = [BLOCKMARK, "record", "--engine=qemu", "--period=200", "-o", data]
    run(*record, "--", binary, *workload(PROGRAM))
    lines = run("perf", "script", "--show-mmap-events", "-F", "ip,brstack", "-i", data).splitlines()
    mappings = [line for line in lines[:1000] if "PERF_RECORD" in line]
    profiles = [folder / f"{number}.profile" for number in range(PROFILES)]
    for number, profile in enumerate(profiles):
        export = profile.with_suffix(".llvm")
        if number < DISTINCT:
            data.write_text("\n".join(mappings + lines[number::DISTINCT]))
            run(BLOCKMARK, "attribute", binary, data, "-o", profile)
            run(BLOCKMARK, "export", profile, "--binary", binary, "--to=llvm", "-o", export)
        else:
            shutil.copy(profiles[number % DISTINCT], profile)
            shutil.copy(profiles[number % DISTINCT].with_suffix(".llvm"), export)
    return profiles


def main() -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as name:
        profiles, output = hosts(Path(name)), Path(name) / "sum"
        exports = [profile.with_suffix(".llvm") for profile in profiles]
        commands: dict[str, Command] = {
            "merge": [BLOCKMARK, "merge", *profiles, "-o", output],
            "merge, a tenth of them": [BLOCKMARK, "merge", *profiles[:100], "-o", output],
            "llvm-profdata": [LLVM / "llvm-profdata", "merge", "--sample", *exports, "-o", output],
        }
        own, tenth, peer = measure(commands, runs=3).values()
        targets.at_least(f"times faster on {PROFILES:,} profiles", peer.seconds / own.seconds, 3)
        targets.at_most("memory, all over a tenth", own.megabytes / tenth.megabytes, 1.1)
    targets.finish()


main()
