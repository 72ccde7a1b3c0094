"""`simulate()` and `fedbridge demo` resume in the homes that an earlier release created."""

import json
from pathlib import Path

import pytest
from upgrade.consortium import HOSPITALS, find_free_ports
from upgrade.installations import CURRENT
from upgrade.sample_data import write_cases, write_documents

SIMULATION_SCRIPT = Path(__file__).with_name("run_simulation.py")


@pytest.fixture
def cases_file(tmp_path):
    return write_cases(tmp_path / "cases.jsonl", *HOSPITALS)


@pytest.fixture
def documents_file(tmp_path):
    return write_documents(tmp_path / "documents.jsonl")


def test_a_simulation_resumes_without_repeating_rounds(previous, tiny_llama, cases_file, documents_file, tmp_path):
    arguments = [SIMULATION_SCRIPT, tmp_path / "home", tiny_llama, cases_file, documents_file]
    before = previous.run_script(*arguments, 2)

    after = CURRENT.run_script(*arguments, 3)

    assert len(after["releases"]) == 3
    assert {name: values[:2] for name, values in after.items()} == before
    assert after["training_losses"][2] < after["training_losses"][0]


@pytest.mark.slow
def test_the_demo_resumes_with_the_same_network_and_keys(previous, tiny_llama, cases_file, documents_file, tmp_path):
    home = tmp_path / "demo"
    arguments = ["demo", "--exit", "--hospitals=2", "--home", home, "--port", find_free_ports(7), "--model", tiny_llama]
    arguments += ["--cases", cases_file, "--knowledge", documents_file]
    previous.run_command(*arguments, "--rounds=1")
    network_directory, endpoints = (home / "network").resolve(), json.loads((home / "demo.json").read_text())

    CURRENT.run_command(*arguments, "--rounds=2")

    assert (home / "network").resolve() == network_directory
    assert json.loads((home / "demo.json").read_text()) == endpoints
