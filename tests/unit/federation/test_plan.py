import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedbridge.federation.plan import MAX_WEIGHT, Participant, Plan, compute_weights
from fedbridge.federation.presets import get_preset
from fedbridge.federation.reasons import DeclineReason, Exclusion

NAMES = st.text("abcdef", min_size=1, max_size=3)
PARTICIPANTS = st.builds(
    Participant, case_count=st.integers(0, 10**6), exclusion=st.sampled_from([None, Exclusion(DeclineReason.PAUSED)])
)
PLANS = st.builds(Plan, examples=st.none() | st.integers(1, 10**5), per_round=st.none() | st.integers(1, 5))


@pytest.mark.parametrize(
    ("example_counts", "expected"), [([2, 3, 5], [0.2, 0.3, 0.5]), ([96, 3, 1], [0.5, 0.375, 0.125]), ([7], [0.5])]
)
def test_weights_are_example_shares_capped_at_one_half(example_counts, expected):
    assert list(compute_weights(dict(enumerate(example_counts))).values()) == pytest.approx(expected)


@given(st.dictionaries(NAMES, st.integers(1, 10**9), min_size=2))
def test_weights_sum_to_one_and_are_capped_and_monotonic(example_counts):
    weights = compute_weights(example_counts)

    assert sum(weights.values()) == pytest.approx(1)
    assert all(0 < weight <= MAX_WEIGHT + 1e-9 for weight in weights.values())
    weights_by_count = [weights[name] for name in sorted(example_counts, key=example_counts.get)]
    assert weights_by_count == pytest.approx(sorted(weights_by_count))


@given(st.dictionaries(NAMES, PARTICIPANTS), PLANS)
def test_budgets_cover_only_eligible_hospitals_within_their_case_counts(participants, plan):
    eligible = {name for name, p in participants.items() if p.case_count and not p.exclusion}

    budgets = plan.allocate_budgets(participants, "1:0")

    assert budgets.keys() <= eligible and len(budgets) == min(len(eligible), plan.per_round or len(eligible))
    assert all(1 <= budget <= participants[name].case_count for name, budget in budgets.items())


def test_explicit_examples_override_a_default_examples_each():
    participants = dict.fromkeys("abcdef", Participant(case_count=1_000))

    def sum_budgets(plan):
        return sum(plan.fill_defaults(get_preset("paper-2").plan).allocate_budgets(participants, "").values())

    assert [sum_budgets(plan) for plan in (Plan(examples=12), Plan(examples=None), Plan())] == [12, 6_000, 960]
    assert sum_budgets(Plan(examples=12, examples_each=5)) == 30
