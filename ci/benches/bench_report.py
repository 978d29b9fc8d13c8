"""SQLite's report: its size, and how long Chromium takes to draw it."""

import statistics
import tempfile
import time
from pathlib import Path

from browser import browse
from harness import BLOCKMARK, Command, Targets, measure
from stale import Build


def seconds_to_open(page: Path) -> float:
    """From the request to the first paint with the hottest function's graph in it."""
    times = []
    for _ in range(5):
        with browse() as tab:
            start = time.perf_counter()
            tab.open(page)
            times.append(time.perf_counter() - start)
            if not tab.texts(".node"):
                raise SystemExit(f"{page} draws no graph")
    return statistics.median(times)


def main(scratch: Path) -> None:
    targets = Targets()
    old, new = Build(scratch, "sqlite-3.46.0"), Build(scratch, "sqlite-3.55.0")
    page = scratch / "page.html"
    alone: Command = [BLOCKMARK, "report", old.profile, "--binary", old.binary, "-o", page]
    for name, command in [("one build", alone), ("two builds", [*alone, "--against", new.binary])]:
        measure({f"writing it for {name}": command}, 3)
        targets.at_most(f"MB for {name}", page.stat().st_size / 1e6, 10)
        targets.at_most(f"seconds to open {name}", seconds_to_open(page), 2)
    targets.finish()


with tempfile.TemporaryDirectory() as folder:
    main(Path(folder))
