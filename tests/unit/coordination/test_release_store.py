import numpy as np
import pytest
from support.fake_consortium import RANKS, to_dense_layer
from support.tiny_models import save_model

from fedbridge.errors import GoneError
from fedbridge.federation.plan import Plan
from fedbridge.models.hub import DEFAULT_SOURCE
from fedbridge.protocol.rounds import RunStatus


def test_new_base_model_accumulates_held_rounds_while_the_old_release_serves(consortium, tmp_path):
    releases, old_id = consortium.releases, consortium.run_round().release
    new_base = DEFAULT_SOURCE.pin_model(str(save_model(tmp_path / "other", seed=1)))
    releases.save_run(RunStatus(plan=Plan(), after_round=1), head_id=releases.create_root_release(new_base))

    consortium.loss_changes = dict.fromkeys(RANKS, 0.1)
    consortium.run_round()
    assert releases.current_id == old_id
    consortium.loss_changes = dict.fromkeys(RANKS, -0.1)
    consortium.run_round()

    assert releases.get_manifest(releases.current_id).base_model == new_base
    expected = sum(map(to_dense_layer, consortium.updates.values())) / 2
    np.testing.assert_allclose(to_dense_layer(consortium.serving_adapter), expected, atol=2e-4)
    assert releases.resolve_release_id(None) == old_id


def test_old_releases_are_pruned_and_kept_ones_support_rollback(consortium):
    releases = consortium.releases
    first_id, *_, previous_id, _ = (consortium.run_round().release for _ in range(5))

    assert len(list((consortium.home / "blobs").iterdir())) == 2
    assert [r.state for r in releases.list_releases().releases] == ["serving", "kept", *["pruned"] * 3, "kept"]
    with pytest.raises(GoneError, match="pruned"):
        releases.resolve_release_id(first_id[:12])
    releases.roll_back(releases.resolve_release_id(None))
    assert releases.get_manifest(consortium.run_round().release).parent == previous_id
