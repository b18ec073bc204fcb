"""The credentials that this process knows of, which are masked in all that it keeps."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from threading import Lock

from heldout_core.errors import Refusal
from heldout_core.lifecycle.attempts import Attempt, KeptTask
from heldout_core.lifecycle.masking import masked_attempt, unmasked_attempts
from heldout_core.programs.credentials import masked, secrets_in, spellings
from heldout_core.suites.task import Task

_SALT = os.urandom(16).hex()


class Masker:
    """It knows the credentials in the environment, and those that are added."""

    def __init__(self) -> None:
        self._variable_of: dict[str, str | None] = {}  # for each spelling of each credential
        self._variables_seen = -1
        self._lock = Lock()

    def add(self, secrets: Iterable[str], variables: Mapping[str, str]) -> None:
        """`variables` give the secrets their names, for telling the user which one is needed."""
        added: dict[str, str | None] = {}
        for secret in secrets:
            holders = [name for name, value in variables.items() if secret in value]
            variable = min(holders, key=lambda name: len(variables[name]), default=None)
            added |= dict.fromkeys(spellings(secret), variable)
        with self._lock:  # it is replaced and never changed, since runs read it meanwhile
            self._variable_of = added | self._variable_of

    def add_those_of(self, tasks: Sequence[Task]) -> None:
        """The credentials among the variables that tasks set for their own programs."""
        if not (tasks := [task for task in tasks if task.setup or task.check or task.steps]):
            return
        from heldout_core.programs.rewards import task_variables, variable_entries  # noqa: PLC0415 - heavy

        entries = {entry for task in tasks for step in (task.setup, task.check) if step for entry in step.env}
        entries.update(entry for task in tasks if task.steps for entry in variable_entries(task))
        for entry in entries:
            with suppress(Refusal):  # a variable that is not set is refused where it is needed
                variables = task_variables([entry], os.environ)
                self.add(secrets_in(variables), variables)

    def _secrets(self) -> Mapping[str, str | None]:
        # An agent may load a .env file during its first run.
        if (count := len(os.environ)) != self._variables_seen:
            variables = dict(os.environ)
            self.add(secrets_in(variables), variables)
            self._variables_seen = count
        return self._variable_of

    def printed(self, output: bytes) -> bytes:
        text = masked(output.decode(errors="surrogateescape"), self._secrets())
        return text.encode(errors="surrogateescape")

    def task(self, task: KeptTask) -> KeptTask:
        if not (secrets := self._secrets()):
            return task
        return task._replace(
            prompt=masked(task.prompt, secrets),
            expected=[masked(each, secrets) for each in task.expected],
            rubric=task.rubric and masked(task.rubric, secrets),
        )

    def attempt(self, attempt: Attempt, changes: bytes) -> tuple[Attempt, bytes]:
        return masked_attempt(attempt, changes, self._secrets(), _SALT)

    def unmasked(
        self, attempts: Mapping[str, Attempt], tasks: Sequence[Task], judge_reads_files: bool
    ) -> dict[str, Attempt]:
        """A value is taken from a variable of any name. What is found is masked in all that grading prints."""
        if not (with_masks := {run_id: each for run_id, each in attempts.items() if each.masked}):
            return dict(attempts)
        known = [*self._secrets(), *(each for value in os.environ.values() for each in spellings(value))]
        unmasked = unmasked_attempts(with_masks, known, tasks, judge_reads_files)
        found = {(each.variable, each.value) for attempt in unmasked.values() for each in attempt.masked}
        for variable, value in found:
            if value:
                secret = value.decode(errors="surrogatepass")
                self.add([secret], {variable: secret} if variable else {})
        return {**attempts, **unmasked}
