"""How a run goes through the steps of a Harbor task."""

import pytest

from heldout_core.lifecycle.steps import StepProgress, why_not_kept
from heldout_core.messages import Failed, Reply, RunError
from heldout_core.suites.task import TaskStep, Verifier

STEPS = [
    TaskStep(instruction=name, verifier=Verifier(folders=()), least_rewards={"reward": 0.5})
    for name in ("first", "second")
]
DONE = Reply(("done",), {"costUsd": 2})
AFTER_FIRST = StepProgress(STEPS).after_agent(DONE)


def test_each_step_but_the_last_is_verified_at_once_and_their_costs_add_up():
    assert (AFTER_FIRST.step.instruction, AFTER_FIRST.is_verified_at_once) == ("first", True)
    second = AFTER_FIRST.after_verifier({"reward": 0.5})
    assert (second.step.instruction, second.is_over) == ("second", False)
    last = second.after_agent(Reply(("again",), {"costUsd": 3}))
    assert not last.is_verified_at_once
    assert last.answer(cancelled=False) == Reply(("again",), {"costUsd": 5})
    assert last.answer(cancelled=True) == Failed(RunError.TASK_FAILED, {"costUsd": 5})


def test_a_low_reward_ends_the_run_with_an_answer():
    low = AFTER_FIRST.after_verifier({"reward": 0.4})
    assert (low.is_over, low.earned, low.answer(cancelled=False)) == (True, ({"reward": 0.4},), DONE)


def test_a_step_that_ran_out_of_time_is_verified_but_one_whose_provider_failed_is_not():
    late = StepProgress(STEPS).after_agent(Failed(RunError.AGENT_TIMEOUT))
    assert (late.is_verified_at_once, late.spent) == (True, {"agentTimedOut": 1})
    failed = Failed(RunError.MODEL_FAILED, {"costUsd": 1})
    broken = StepProgress(STEPS).after_agent(failed)
    assert (broken.is_verified_at_once, broken.answer(cancelled=False)) == (False, failed)


@pytest.mark.parametrize(
    ("reward", "code", "is_error"),
    [
        (1, RunError.STEP_NOT_READY, True),
        (0.5, RunError.STEP_NOT_READY, False),
        (0.5, RunError.NO_REWARD, True),
    ],
)
def test_a_step_that_cannot_start_is_an_error_only_after_full_rewards(reward, code, is_error):
    after = AFTER_FIRST.after_verifier({"reward": reward}).after_fault(code)
    assert after.answer(cancelled=False) == (Failed(code, {"costUsd": 2}) if is_error else DONE)
    assert after.is_over is not is_error


def test_files_cannot_stand_for_a_service_or_for_several_steps():
    assert why_not_kept(STEPS[:1], has_services=False) is None
    assert "several steps" in why_not_kept(STEPS, has_services=False)
    assert "service" in why_not_kept(STEPS, has_services=True)
