import pytest
from support.fake_consortium import RANKS
from support.tiny_models import TARGETS

from fedbridge.coordination.plan_validation import validate_plan
from fedbridge.errors import ConflictError
from fedbridge.federation.plan import Plan
from fedbridge.federation.recipe import Recipe
from fedbridge.federation.strategies.ff_lora import FFLoRA


@pytest.mark.parametrize("plan", [Plan(strategy="fedit", recipe=Recipe(targets=TARGETS)), Plan()])
def test_plan_must_match_the_strategy_and_targets_of_the_head_release(consortium, plan):
    consortium.run_round()

    with pytest.raises(ConflictError, match="--from-base"):
        validate_plan(plan, FFLoRA(), RANKS, consortium.releases, consortium.releases.head_id, None)
