"""The judge for mathematical expressions.

Its comparisons are made in processes of their own, so that one which never ends can be stopped at any concurrency.
"""

import json
import os
import subprocess
import sys
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from signal import SIGVTALRM
from threading import Semaphore
from typing import TextIO, cast

from heldout.grading.base import Grader
from heldout.programs.resources import SharedResources
from heldout_core.call_traits import StoppableCall
from heldout_core.digests import digest
from heldout_core.errors import Refusal, invalid_options, unwrap
from heldout_core.judges.base import check_judge_suits, judgement_by_kind
from heldout_core.judges.expressions import math_judgement
from heldout_core.judges.text import default_judge
from heldout_core.messages import JudgeInput, Judgement, Signal
from heldout_core.suites.task import Task


class _Workers:
    """One process for each comparison under way, up to the number of processors. They end when stdin closes."""

    def __init__(self) -> None:
        self._idle: list[subprocess.Popen[str]] = []
        self._all: list[subprocess.Popen[str]] = []
        self._free_cores = Semaphore(os.cpu_count() or 1)
        self.close = weakref.finalize(self, _stop_all, self._all)

    def _start(self) -> "subprocess.Popen[str]":
        script = os.path.join(os.path.dirname(__file__), "math_worker.py")
        # It parses what a model wrote, so it is given none of our keys.
        env = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path[1:]))}
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        worker = subprocess.Popen(
            [sys.executable, "-P", script],
            stdin=pipe,
            stdout=pipe,
            stderr=nowhere,
            env=env,
            text=True,
            start_new_session=True,
        )
        self._all.append(worker)
        if not cast(TextIO, worker.stdout).readline():
            raise Refusal("math-verify cannot be started; check it with python -c 'import math_verify'")
        return worker

    def compare(self, expected: Sequence[str], answer: str, signal: Signal) -> list[bool] | None:
        """Empty when the answer holds no expression, and None when the comparison took too long."""
        with self._free_cores:
            try:
                worker = self._idle.pop()
            except IndexError:
                worker = self._start()
            withdraw = signal.on_cancel(worker.kill)
            try:
                print(json.dumps([expected, answer]), file=worker.stdin, flush=True)
                reply = cast(TextIO, worker.stdout).readline()
            finally:
                withdraw()
            if reply:
                self._idle.append(worker)
                return cast(list[bool], json.loads(reply))
        if worker.wait() != -SIGVTALRM:
            raise Refusal("the process that runs math-verify was killed; run again")
        return None


def _stop_all(workers: "list[subprocess.Popen[str]]") -> None:
    for worker in workers:
        worker.kill()
        with suppress(OSError), worker:  # closes its pipes, and waits for it
            pass


class MathJudge(Grader):
    """Pass when the reply's final answer is mathematically the expected one."""

    ignores_rubrics = True

    def __init__(self) -> None:
        if find_spec("math_verify") is None:
            raise invalid_options(
                "the math judge needs heldout's math extra; install that, as in pip install '.[math]'"
            )
        self._own_workers = _Workers()  # for a judge of the user's that calls this one

    def __repr__(self) -> str:
        return "MathJudge()"

    def __reduce__(self) -> tuple[object, ...]:
        return MathJudge, ()

    def __call__(self, case: JudgeInput) -> Judgement:
        return self._judge(self._own_workers, case)

    def settings_digests(self) -> dict[str, str]:
        return {f"{self.owner}'s kind": digest([repr(self)])}

    def check_suits(self, tasks: Sequence[Task], item_for_item: bool) -> None:
        unwrap(check_judge_suits(default_judge, tasks))

    def prepare(self, resources: SharedResources, tasks: Sequence[Task]) -> Callable[[JudgeInput], Judgement]:
        return StoppableCall(self._judge, resources.shared(_Workers))

    def _judge(self, workers: _Workers, case: JudgeInput) -> Judgement:
        return judgement_by_kind(case) or math_judgement(case, partial(workers.compare, signal=case.signal))
