import signal
import socket
from importlib import metadata

import psutil
import pytest
from support.demo_process import DemoProcess, find_free_ports, run_fedbridge, write_jsonl

from fedbridge.simulation.inputs import read_cases


def run_failing_demo(tmp_path, *options):
    """Run a demo that must fail to start, and return the last line of its standard error."""
    result = run_fedbridge("demo", "--home", tmp_path / "demo", *options, check=False)
    assert result.returncode == 2
    assert "Traceback" not in result.stderr
    assert not (tmp_path / "demo" / "network").exists()
    return result.stderr.splitlines()[-1]


def test_a_malformed_row_is_reported_and_no_service_starts(tmp_path):
    cases = write_jsonl(tmp_path / "cases.jsonl", [{"question": "Q?", "answer": "A."}, {"question": "Q?"}])

    assert run_failing_demo(tmp_path, "--cases", cases).startswith(f"fedbridge: {cases}, line 2: ")


def test_a_busy_port_is_reported(tmp_path):
    first_port = find_free_ports()
    with socket.create_server(("127.0.0.1", first_port + 5)):
        assert f"port {first_port + 5} is busy" in run_failing_demo(tmp_path, "--port", first_port, "--hospitals", 3)


def test_a_failed_model_download_is_reported(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")

    line = run_failing_demo(tmp_path, "--port", find_free_ports(), "--hospitals", 3, "--model", "fedbridge/absent")
    assert "can't download the model fedbridge/absent" in line


@pytest.mark.parametrize("options", [("--hospitals", 0), ("--rounds", "two"), ("--cases", "absent.jsonl")])
def test_an_invalid_option_is_reported_in_one_line(tmp_path, options):
    assert str(options[1]) in run_failing_demo(tmp_path, *options)


def test_ctrl_c_stops_every_process_and_a_rerun_resumes(tmp_path, tiny_qwen3):
    (dataset_directory := tmp_path / "dataset").mkdir()
    instruction = "If you are a doctor, answer the patient."
    rows = [{"instruction": instruction, "input": case.question, "output": case.answer} for case in read_cases()]
    write_jsonl(dataset_directory / "train.jsonl", rows[::6])
    options = ("--hospitals", 2, "--model", tiny_qwen3, "--dataset", dataset_directory)

    with DemoProcess(tmp_path / "demo", *options) as first:
        first.wait_for_output("Round 2 of 2 has started")
        processes, endpoints, first_round = first.list_processes(), first.directory, first.get_status()["rounds"][0]
        assert {hospital["version"] for hospital in first.get_status()["hospitals"]} == {metadata.version("fedbridge")}
        first.process.send_signal(signal.SIGINT)
        assert first.process.wait(60) == 130
        assert len(processes) >= 9  # Five services, SuperLink, the grid client and each hospital's fleet client.
        assert not psutil.wait_procs(processes, timeout=1)[1]
    assert [bool(hospital["specialty"]) for hospital in endpoints["hospitals"]] == [True, False]

    with DemoProcess(tmp_path / "demo", *options, "--exit") as second:
        assert second.process.wait(300) == 0, second.output
        assert "Resuming after round 1" in second.output
        assert "Round 1 of 2" not in second.output
        assert "Test loss after round 2" in second.output
        assert second.directory["gateway"]["api_key"] == endpoints["gateway"]["api_key"]
        assert (second.get_node_home(endpoints["hospitals"][0]["name"]) / "releases" / first_round["release"]).exists()
