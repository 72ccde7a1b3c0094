import json

import pytest
from support.demo_process import read_ledger, run_fedbridge


def test_a_node_compares_four_models_on_its_own_test_cases_and_sends_nothing(demo, canary):
    home = demo.get_node_home("oncology")

    def count_sent_updates():
        return sum(entry["kind"] == "adapter" for entry in read_ledger(home))

    before, result = count_sent_updates(), run_fedbridge("evaluate", "--home", home, "--json")

    comparison = json.loads(result.stdout)
    reported = demo.snapshot.status.rounds[-1].parts["oncology"].scores.test.model_dump()
    losses = {model: mean["value"] for model, mean in comparison["losses"].items()}
    assert list(losses) == ["base", "alone", "global", "personal"] and losses["alone"] < losses["base"]
    for model in ("base", "global", "personal"):  # A round weighs by tokens, and this by patients.
        assert losses[model] == pytest.approx(reported[model], abs=0.05)
    assert all(
        gap["value"] == pytest.approx(losses[gap["model"]] - losses[gap["against"]]) for gap in comparison["gaps"]
    )
    assert "the 2 rounds" in comparison["detail"] and canary not in result.stdout + result.stderr
    assert count_sent_updates() == before and not list((home / "scratch").iterdir())
