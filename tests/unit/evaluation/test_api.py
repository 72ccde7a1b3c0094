import inspect

import pytest
from support.benchmark_files import write_consultations, write_medqa
from support.demo_process import write_jsonl

from fedbridge import Plan, Recipe, evaluate
from fedbridge.errors import InputError
from fedbridge.evaluation.config import EvaluationOptions, apply_plan_overrides


def test_every_option_is_a_keyword_with_the_same_default():
    parameters = inspect.signature(evaluate).parameters
    defaults = {name: parameters[name].default for name in EvaluationOptions.model_fields if name != "data"}

    assert EvaluationOptions(**defaults).model_dump() == EvaluationOptions().model_dump()


def test_rounds_override_the_plan_and_leave_its_other_fields_unset():
    plan = apply_plan_overrides(Plan(rounds=9, recipe=Recipe(batch_size=2)), rounds=3, examples=None)

    assert plan.model_dump(exclude_unset=True) == {"rounds": 3, "recipe": {"batch_size": 2}}
    with pytest.raises(InputError, match="rounds"):
        evaluate("table-3", rounds=0)


def test_questions_in_the_training_data_are_reported_and_excluded(tiny_llama, tmp_path):
    case = {"question": "Quiz: a patient has PAIN near the liver; what is the next step", "answer": "Surgery."}
    medqa, cases = write_medqa(tmp_path), write_jsonl(tmp_path / "cases.jsonl", [case])

    report = evaluate("medqa", {"medqa": medqa, "cases": cases}, model=tiny_llama, out=tmp_path)

    assert [(leak.found_in, leak.ids) for leak in report.left_out] == [(["cases"], ["2"])]
    assert [choice.id for choice in report.choices] == list("1345678")
    assert "medqa found in cases, and left out: 1." in (tmp_path / "report.md").read_text()
    assert evaluate("medqa", medqa, cases=cases, model=tiny_llama, out=tmp_path).left_out == report.left_out


def test_interrupted_run_resumes_and_the_seed_fixes_the_sample(tiny_llama, tmp_path):
    data, progress = write_medqa(tmp_path, [f"Is {number} high?" for number in range(100)]), []

    def run_medqa(on_progress, seed=0):
        return evaluate("medqa", data, model=tiny_llama, limit=80, seed=seed, out=tmp_path, on_progress=on_progress)

    def raise_after_first_batch(description, completed, total):
        if completed:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_medqa(raise_after_first_batch)
    resumed = run_medqa(lambda description, completed, total: progress.append((completed, total)))

    assert progress == [(0, 16), (16, 16)] and resumed.n == 80
    assert run_medqa(raise_after_first_batch) == resumed
    reseeded = run_medqa(lambda *_: None, seed=1)
    assert {choice.id for choice in reseeded.choices} != {choice.id for choice in resumed.choices}


def test_remote_judge_with_private_data_is_rejected_before_any_request(tmp_path, judge, monkeypatch):
    # The mock judge is also the proxy, so any request for the remote judge ends there.
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{judge.server_port}")
    path, remote_judges = write_consultations(tmp_path), ["far@http://judge.invalid/v1"]

    for name, data in (("consultations", path), ("table-ii", {"flashcards": path})):
        with pytest.raises(InputError, match="may hold a hospital's cases"):
            evaluate(name, data, judges=remote_judges)
    with pytest.raises(InputError, match="--adapter may hold"):
        evaluate("mt-bench", adapter=tmp_path, judges=remote_judges)
    assert not judge.prompts

    with pytest.raises(InputError, match="the judge far answered with status 404"):
        evaluate("consultations", path, judges=remote_judges, public=True)
    assert judge.prompts == ["Reply with one word."]
