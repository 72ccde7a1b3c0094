"""Resuming a simulation's home: after a held round, with other settings, and from 0.1.0's files."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from fedbridge import Case, Hospital, Plan, Recipe, simulate
from fedbridge.coordination.release_store import ReleaseStore
from fedbridge.errors import InputError
from fedbridge.federation.adapters import read_adapter
from fedbridge.federation.strategies.ff_lora import FFLoRA
from fedbridge.simulation.clients import Cohort, create_in_process_trainer
from fedbridge.simulation.inputs import SimulationInputs
from fedbridge.simulation.simulate import run_federation

CASES = [Case(question=f"Call 555-010-{2000 + index}: why does it hurt?", answer="It is gout.") for index in range(8)]
HOSPITALS = [Hospital(name, None, 2, CASES) for name in "ab"]
PLAN = Plan(examples_each=2, evaluation_cases=1, quorum=2)


@pytest.fixture(scope="module")
def finished_homes(tiny_llama, tmp_path_factory):
    """A home with one finished round for each value of `deidentified`."""
    homes = {deidentified: tmp_path_factory.mktemp("home") for deidentified in (False, True)}
    for deidentified, home in homes.items():
        simulate(HOSPITALS, PLAN, model=tiny_llama, deidentified=deidentified, home=home)
    return homes


@pytest.mark.parametrize("has_settings", [True, False], ids=["current", "0.1.0"])
@pytest.mark.parametrize("deidentified", [False, True])
def test_home_resumes_with_more_rounds_but_not_with_other_deidentification(
    tiny_llama, finished_homes, tmp_path, deidentified, has_settings
):
    home = shutil.copytree(finished_homes[deidentified], tmp_path / "home")
    plan = PLAN.model_copy(update={"rounds": 2})
    if not has_settings:
        (home / "settings.json").unlink(missing_ok=True)

    with pytest.raises(InputError, match=f"deidentified={deidentified}"):
        simulate(HOSPITALS, plan, model=tiny_llama, deidentified=not deidentified, home=home)
    assert len(simulate(HOSPITALS, plan, model=tiny_llama, deidentified=deidentified, home=home).rounds) == 2


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"plan": PLAN.model_copy(update={"recipe": Recipe(learning_rate=0.5)})}, "learning_rate=0.001"),
        ({"plan": PLAN.model_copy(update={"examples_each": 3})}, "examples_each=2"),
        ({"gated": False}, "gated=True"),
        ({"cases": [replace(hospital, rank=4) for hospital in HOSPITALS]}, "ranks="),
    ],
)
def test_home_is_not_resumed_with_other_settings(tiny_llama, finished_homes, options, expected_message):
    arguments = {"cases": HOSPITALS, "plan": PLAN, "deidentified": False} | options

    with pytest.raises(InputError, match=expected_message):
        simulate(**arguments, model=tiny_llama, home=finished_homes[False])


def test_fingerprint_of_the_sample_is_the_one_that_0_1_0_stored():
    assert SimulationInputs.from_files(10, None, None).compute_fingerprint() == "e3beda04a1b7"


def test_held_round_leaves_nothing_in_the_next_update(tiny_llama, tmp_path):
    cohort = Cohort(tmp_path, HOSPITALS, None, word_weight=0.5, deidentified=False, seed=0)
    releases, trainer = ReleaseStore(tmp_path / "server", str(tiny_llama)), create_in_process_trainer("cpu", "fp32")

    for rounds, learning_rate in ((1, 1), (2, 0.001)):
        recipe = Recipe(learning_rate=learning_rate, batch_size=1)
        plan = Plan(rounds=rounds, examples_each=4, quorum=2, recipe=recipe)
        run = run_federation(cohort, tmp_path, releases, FFLoRA(), plan, trainer, gated=True, on_round=lambda _: None)

    assert [status.outcome for status in run.rounds] == ["held", "released"]
    local_adapter = read_adapter(run.sites["a"].release_cache.fetch_release(run.release).local_path)
    assert max(np.abs(factors.b).max() for factors in local_adapter.values()) < 0.05
