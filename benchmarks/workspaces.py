"""What the harness adds to a run of a large task, and what it takes to search a large project for its tasks."""

import os
import shutil
import sysconfig
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from speed import Table, print_table

import heldout

FILES, REPETITIONS = 4000, 8
SETTINGS = """
git = true
[setup]
command = ["sh", "-c", "printf x >> $0/setups; {{python}} -m venv .venv", "{counter}"]
allow_write = ["{counter}"]
[check]
command = "test -x .venv/bin/pip -a -e src/done"
proof = "exit-status"
outputs = ["src/**"]
"""


def _write_project(folder: Path) -> None:
    """Real source, from Python's own library."""
    library = Path(sysconfig.get_path("stdlib"))
    sources = sorted(path for path in library.rglob("*.py") if "site-packages" not in path.parts)
    for number in range(FILES):
        target = folder / f"package_{number // 40}" / f"module_{number}.py"
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(sources[number % len(sources)], target)


def starts(root: Path) -> Table:
    yield (
        "Workspace",
        "First evaluation",
        "Its setups",
        "Second evaluation",
        "Its setups",
        "A run",
        "Bare `cp -a`, twice",
    )
    task, counter = root / "suite/large", root / "counter"
    _write_project(task / "starter/src")
    counter.mkdir()
    (task / "prompt.md").write_text("Go.")
    (task / "task.toml").write_text(SETTINGS.format(counter=counter))
    agent = heldout.Candidate.from_command("agent", "touch src/done")
    for name, reuse in (("reused", ""), ("new", "off")):
        os.environ.update(HELDOUT_REUSED_COPIES=reuse, HELDOUT_CACHE=str(root / name))
        cells = []
        for evaluation in range(2):
            (counter / "setups").write_text("")
            began = perf_counter()
            tasks = heldout.read_evaluation_tasks(task.parent)
            report = heldout.run_evaluation(
                agent, tasks, repetitions=REPETITIONS, out=root / f"{name}-{evaluation}"
            )
            cells += [f"{perf_counter() - began:.1f} s", str(len((counter / "setups").read_text()))]
            assert report.public_metrics.pass_rate == 1
        (tree,) = (root / name).glob("*/*/tree")
        began = perf_counter()
        assert os.system(f"cp -a {tree} {root}/{name}-a && cp -a {tree} {root}/{name}-b") == 0
        bare = perf_counter() - began
        yield (
            name,
            *cells,
            f"{median(run.duration_ms for run in report.runs):,.0f} ms",
            f"{bare * 1000:,.0f} ms",
        )


def search(root: Path) -> Table:
    yield "Beside the agent", "First evaluation", "Later ones"
    tasks = heldout.tasks_from_rows(
        [
            {"prompt": f"Which town has the postal code {number}?", "answer": f"Town {number}"}
            for number in range(256)
        ]
    )
    for name in ("nothing", "project"):
        (folder := root / name).mkdir()
        if name == "project":
            _write_project(folder)
        (folder / "agent.sh").write_text("cat")
        agent, times = heldout.Candidate.from_command("agent", ["sh", str(folder / "agent.sh")]), []
        for _ in range(2):
            began = perf_counter()
            heldout.run_evaluation(agent, tasks)
            times.append(f"{perf_counter() - began:.2f} s")
        size = sum(path.stat().st_size for path in folder.rglob("*.py"))
        yield f"{FILES:,} files of {size / 1e6:.0f} MB" if size else name, *times


if __name__ == "__main__":
    for table in (starts, search):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ.update(HELDOUT_STORE=f"{scratch}/store", HELDOUT_CACHE=f"{scratch}/cache")
            print_table(table(Path(scratch)))
            print()
