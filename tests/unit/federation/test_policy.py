import pytest

from fedbridge.federation.policy import RunTerms, SitePolicy

POLICY = SitePolicy(allowed_models=["allowed"])
ALLOWED_TERMS = RunTerms(base_model="allowed", strategy="fedit", rank=64, quorum=3)


def test_terms_at_the_limits_are_allowed():
    assert POLICY.find_violation(ALLOWED_TERMS) is None


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"base_model": "other"}, "base model other"),
        ({"strategy": "flora"}, "strategy flora"),
        ({"rank": 65}, "at most 64"),
        ({"quorum": 2}, "at least 3"),
    ],
)
def test_violation_names_the_rule(overrides, expected):
    assert expected in POLICY.find_violation(ALLOWED_TERMS.model_copy(update=overrides))
