"""Every table, on a tiny model with a few synthetic questions."""

import pytest
from support.benchmark_files import BENCHMARK_WRITERS
from support.demo_process import write_jsonl

from fedbridge import Plan, Recipe, evaluate, simulate
from fedbridge.federation.presets import get_preset
from fedbridge.simulation.inputs import read_cases, read_documents

PLAN = Plan(rounds=2, examples_each=1, evaluation_cases=2, recipe=Recipe(learning_rate=0.01, max_tokens=64))


@pytest.fixture(scope="module")
def options(tiny_llama, tmp_path_factory):
    directory = tmp_path_factory.mktemp("tables")
    cases = write_jsonl(directory / "cases.jsonl", [case.model_dump() for case in read_cases()[::16]])
    documents = write_jsonl(directory / "documents.jsonl", [document.model_dump() for document in read_documents()])
    data = {name: write_benchmark(directory) for name, write_benchmark in BENCHMARK_WRITERS.items()}
    data |= {"cases": cases, "flashcards": cases, "wizard": cases, "knowledge": documents}
    sizes = {"hospitals": 3, "plan": PLAN, "limit": 2, "max_tokens": 4, "precision": "fp32"}
    return {"data": data, "model": tiny_llama, "hub": False, "public": True, "out": directory, **sizes}


@pytest.fixture(scope="module")
def report(options):
    return evaluate(**options)


def test_columns_are_empty_only_where_a_dataset_or_judge_is_missing(report):
    empty_columns = {
        (table.name, column.name)
        for table in report.tables
        for index, column in enumerate(table.columns)
        if all(cells[index].value is None for cells in table.rows.values())
    }

    assert [table.name for table in report.tables] == [
        *("table-2", "ablations", "gain", "retrieval", "table-1", "table-4", "figure-5"),
        *("figure-6-iid", "figure-6-non-iid", "table-3", "table-i", "table-ii"),
    ]
    assert empty_columns == {
        *((name, "Consultations") for name in ("table-2", "ablations")),
        *(("table-1", f"MMLU after {dataset}") for dataset in ("Dolly", "Alpaca")),
        *(("table-1", f"MT-Bench after {dataset}") for dataset in ("Wizard", "ShareGPT")),
    }
    assert "Left empty: no data was given for dolly; add --data dolly=PATH." in report.table("table-1").notes


def test_gain_has_the_papers_values_and_equals_the_sum_of_its_parts(report):
    total, tuning, retrieval = (cells[-1] for cells in list(report.table("gain").rows.values())[:3])
    fedbridge, base = (report.table("table-2").cell(row, "Average") for row in ("FedBridge", "Base"))

    assert (total.paper, tuning.paper, retrieval.paper) == (3.3, -0.3, 3.6)
    assert total.value == pytest.approx(tuning.value + retrieval.value) == pytest.approx(fedbridge.value - base.value)
    assert report.table("retrieval").cell("FedBridge was shown part of the right abstract", "PubMedQA").value == 100


def test_figure_6_losses_match_simulate(report, options):
    plan = Plan(rank=16, recipe=Recipe(batch_size=4)).fill_defaults(PLAN.fill_defaults(get_preset("paper-1").plan))
    cases = [
        case.model_copy(update={"id": str(index)}) for index, case in enumerate(read_cases(options["data"]["cases"]))
    ]

    run = simulate(cases, plan, model=options["model"], hospitals=3, precision="fp32", gated=False, deidentified=False)

    for model in ("base", "global", "personal"):
        cell = report.table("figure-6-non-iid").cell("general-1", model.title())
        assert cell.value == pytest.approx(sum(run.test_losses("general-1", model)) / 2)


def test_costs_match_the_models_layer_shapes(report):
    millions_per_rank = 2 * (64 + 64 + 32 + 64) / 1e6  # Two layers of q and v. The rank of v is at most 32.
    trained_millions, peak_mib, sent_millions = (cell.value for cell in report.table("table-3").rows["FLoRA"])

    assert trained_millions == pytest.approx(16 * millions_per_rank)
    assert sent_millions == pytest.approx(trained_millions + 2 * (48 * 128 + 32 * 96) / 1e6, rel=0.05)
    assert 100 < peak_mib < 2_000


def test_rerun_with_a_judge_reuses_cached_results_and_fills_the_open_columns(report, options, judge):
    steps = []

    rerun = evaluate(
        ["table-2", "table-1"], **options, judges=[judge.spec], on_progress=lambda step, *_: steps.append(step)
    )

    assert not [step for step in steps if "training" in step or "MedQA" in step or "MMLU" in step]
    for row, cells in rerun.table("table-2").rows.items():
        assert cells[:4] == report.table("table-2").rows[row][:4] and cells[4].value == 70
    assert rerun.table("table-1").cell("FedIT, equal ranks", "MT-Bench after Wizard").value == 7
