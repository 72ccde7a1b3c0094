import json

from support.benchmark_files import write_medqa
from support.demo_process import run_fedbridge

from fedbridge import evaluate


def test_closed_command_prints_the_same_report_as_the_python_api(tiny_llama, tmp_path):
    data = write_medqa(tmp_path)

    process = run_fedbridge("evaluate", "closed", "medqa", "--data", data, "--model", tiny_llama, "--json")

    report, expected = json.loads(process.stdout), evaluate("medqa", data, model=tiny_llama)
    assert report["accuracy"] == expected.accuracy
    assert report["choices"] == [choice.model_dump() for choice in expected.choices]
    assert "MedQA: 8 of 8" in process.stderr


def test_unknown_table_name_exits_with_a_one_line_error():
    process = run_fedbridge("evaluate", "tables", "table-9", check=False)

    assert (process.returncode, process.stderr.count("\n")) == (2, 1)
    assert "choose from table-2" in process.stderr
