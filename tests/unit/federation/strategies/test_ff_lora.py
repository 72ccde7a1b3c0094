import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.dense_matrices import to_dense

from fedbridge.federation.factors import Factors
from fedbridge.federation.strategies.ff_lora import FFLoRA


@st.composite
def generate_merge_inputs(draw):
    """Return a global layer and weighted updates of any ranks. Some are zero, and some exceed the layer's full rank."""
    rows, columns = draw(st.integers(1, 24)), draw(st.integers(1, 24))
    normal = np.random.default_rng(draw(st.integers(0, 999))).standard_normal

    def generate_factors():
        rank, scale = draw(st.integers(1, 16)), draw(st.sampled_from([0, 0.01, 1]))
        return Factors(b=scale * normal((rows, rank), np.float32), a=normal((rank, columns), np.float32))

    global_layer = generate_factors()
    return global_layer, [(draw(st.floats(0.01, 0.5)), generate_factors()) for _ in range(draw(st.integers(1, 6)))]


@given(generate_merge_inputs(), st.integers(1, 32))
def test_merge_is_the_best_low_rank_approximation_of_the_dense_sum(inputs, rank):
    global_layer, updates = inputs
    exact = to_dense(global_layer) + sum(weight * to_dense(update) for weight, update in updates)

    merged = FFLoRA().merge(global_layer, updates, rank)

    optimal_error = np.linalg.norm(np.linalg.svd(exact, compute_uv=False)[rank:])
    assert merged.rank <= rank
    assert np.linalg.norm(to_dense(merged) - exact) == pytest.approx(optimal_error, abs=1e-3)


@given(generate_merge_inputs())
def test_personal_model_includes_the_local_update_exactly_once(inputs):
    global_layer, updates = inputs
    (local_weight, local_update), *other_updates = updates
    strategy = FFLoRA()

    merged = {"layer": strategy.merge(global_layer, updates, 24)}
    personal = strategy.personal(merged, strategy.keep({"layer": local_update}, local_weight))["layer"]

    expected = to_dense(global_layer) + to_dense(local_update) + sum(w * to_dense(u) for w, u in other_updates)
    np.testing.assert_allclose(to_dense(personal), expected, atol=1e-3)
