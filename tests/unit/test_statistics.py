from itertools import product

import numpy as np
import pytest

from fedbridge.statistics import compute_bootstrap_interval, compute_paired_p_value

pytestmark = pytest.mark.filterwarnings("error")


def test_p_value_matches_enumerating_every_sign():
    small, large = np.array([0.9, 0.3]), np.array([0.1, -0.2, 0.0, 0.4, 0.3])
    flipped = [
        abs(np.mean(signs[:2] * small) + np.mean(signs[2:] * large))
        for signs in map(np.array, product([1, -1], repeat=7))
    ]

    assert compute_paired_p_value([small, large]) == pytest.approx(np.mean(np.array(flipped) >= flipped[0] - 1e-9))


@pytest.mark.parametrize("differences", [[0.5], [0.0, 0.0, 0.0], [0.1, 0.2, -0.3]])
def test_p_value_is_one_without_evidence_of_a_difference(differences):
    assert compute_paired_p_value([np.array(differences)]) == 1


def test_interval_of_constant_samples_is_their_macro_mean():
    assert compute_bootstrap_interval([np.array([2.0]), np.array([4.0, 4.0, 4.0])]) == (3, 3)
