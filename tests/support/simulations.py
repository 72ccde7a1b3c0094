"""Repeat a demo's run with `simulate()`."""

import shutil

from fedbridge import simulate
from fedbridge.simulation.inputs import SimulationInputs


def simulate_demo(demo, plan, model, home):
    """Run `plan` in this process, on the cases and secrets of `demo`'s three hospitals."""
    inputs = SimulationInputs.from_files(3, demo.home.with_name("cases.jsonl"), None)
    for hospital in inputs.hospitals:
        (hospital_home := home / "hospitals" / hospital.name).mkdir(parents=True)
        shutil.copy(demo.get_node_home(hospital.name) / "hospital.secret", hospital_home)
    return simulate(inputs.hospitals, plan, model=model, knowledge=inputs.documents, home=home)
