"""How many trials `bisect` takes for one culprit in a real SQLite sample profile."""

import json
import math
import random
import re
import tempfile
from pathlib import Path

from harness import BLOCKMARK, LLVM, Targets, corpus, measure, run, workload

PROGRAM = "sqlite-3.49.1"
CULPRITS = 12
# The command's only view of a trial is LLVM's: it fails if this text is still in the profile.
JUDGE = 'echo >>"$1"; ! "$2" merge --sample --text "$3" -o - | grep -qE -- "$4"'


def sample_profile(folder: Path) -> Path:
    program, samples = corpus(PROGRAM) / "program", folder / "perf.data"
    run(BLOCKMARK, "record", "-o", samples, "--", program, *workload(PROGRAM))
    profile = folder / "sqlite.prof"
    profgen: list[str | Path] = [LLVM / "llvm-profgen", "--binary", program, "--perfdata", samples]
    run(*profgen, "--format=text", "--output", profile)
    return profile


def culprits(text: str) -> list[tuple[str, str]]:
    """Decisions of each kind that a regular expression can tell from all others."""
    kinds = {
        "function": r"^\w+:\d\d+:\d+$",
        "inline": r"^ +[\d.]+: \w+:[1-9]\d*$",
        "target": r"(?<=\d) \w+:\d+\b",
        "line": r"^ +[\d.]+: \d+$",
    }
    chooser, chosen = random.Random(8), []
    for kind, form in kinds.items():
        found = re.findall(form, text, re.MULTILINE)
        unique = sorted(entry for entry in set(found) if found.count(entry) == 1)
        for entry in chooser.sample(unique, CULPRITS // len(kinds)):
            start, end = ("[0-9]", "( |$)") if kind == "target" else ("^", "$")
            chosen.append((kind, start + entry.replace(".", r"\.") + end))
    return chosen


def main() -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        profile, counter = sample_profile(folder), folder / "runs"
        profdata = LLVM / "llvm-profdata"
        most, exact = 0, 0
        for kind, entry in culprits(profile.read_text()):
            counter.write_text("")
            judge: list[str | Path] = ["sh", "-c", JUDGE, "sh", counter, profdata, "{}", entry]
            search: list[str | Path] = [BLOCKMARK, "bisect", profile]
            result = json.loads(run(*search, "--format=json", "--", *judge, cwd=folder))
            found = [culprit["kind"] for culprit in result["sets"][0]["culprits"]]
            exact += found == [kind] and result["workaround"]["outcome"] == "good"
            most = max(most, len(counter.read_text()))
        decisions = result["decisions"]
        targets.at_least("planted culprits found exactly", exact, CULPRITS)
        limit = round(math.log2(decisions) + 8, 1)
        targets.at_most(f"most trials among {decisions:,} decisions", most, limit)

        print("Writing one trial:")
        trial = folder / "trial.prof"
        measure(
            {
                "filter": [BLOCKMARK, "filter", profile, "--pgohash", "q0", "-o", trial],
                "llvm-profdata": [profdata, "merge", "--sample", "--text", profile, "-o", trial],
            }
        )
    targets.finish()


main()
