import os

import numpy as np
import pytest
from support.damage import DAMAGES, truncate_file
from support.hospital_data import FakeReleaseServer, create_constant_adapter

from fedbridge.client.release_cache import ReleaseCache
from fedbridge.federation import adapters
from fedbridge.federation.metrics import CandidateScores
from fedbridge.federation.recipe import Recipe
from fedbridge.privacy.ledger import encode_update
from fedbridge.protocol.wire import compute_digest


def compute_weight_change(adapter_path):
    factors = adapters.read_adapter(adapter_path).get("q_proj")
    return np.mean(factors.b @ factors.a) if factors else 0


def fetch_personal_release(cache, server):
    """Cache and return a release whose global, local and personal adapters add 1, 3 and 4 to each weight."""
    root_id, update = cache.fetch_release(server.publish_release(None)).id, create_constant_adapter(4)
    cache.checkpoint.save_update(update, root_id, task_digest="", example_count=1, recipe=Recipe())
    release = cache.fetch_release(server.publish_release(root_id, {compute_digest(encode_update(update)): 0.25}))
    release.record_evaluation(accepted=True, scores=CandidateScores())
    return release


@pytest.mark.parametrize(("was_aggregated", "retained_fraction"), [(True, 0.75), (False, 0)])
def test_only_an_aggregated_update_is_inherited_across_missed_releases(tmp_path, was_aggregated, retained_fraction):
    server, local_adapter = FakeReleaseServer(), create_constant_adapter(4)
    cache = ReleaseCache(tmp_path, server.fetch_blob)
    first_id = cache.fetch_release(server.publish_release(None)).id
    cache.checkpoint.save_update(local_adapter, first_id, task_digest="", example_count=1, recipe=Recipe())
    aggregated_update = encode_update(local_adapter) if was_aggregated else b"another hospital's update"
    second_id = server.publish_release(first_id, {compute_digest(aggregated_update): 0.25})

    latest = cache.fetch_release(server.publish_release(server.publish_release(second_id)))

    assert compute_weight_change(latest.local_path) == 4 * retained_fraction
    assert compute_weight_change(latest.offered_path or latest.global_path) == 1 + 4 * retained_fraction


def test_prune_keeps_only_current_retained_and_recently_used_releases(tmp_path):
    server, release_ids = FakeReleaseServer(), [None]
    cache = ReleaseCache(tmp_path, server.fetch_blob)
    for timestamp in range(9):
        release = cache.fetch_release(server.publish_release(release_ids[-1]))
        os.utime(release.directory, (timestamp, timestamp))
        release_ids.append(release.id)
    cache.set_current(cache.list_releases()[0])

    cache.prune_releases(retained_ids=[release_ids[4]])

    assert [release.id for release in cache.list_releases()] == [release_ids[index] for index in (1, 4, 7, 8, 9)]


@pytest.mark.parametrize("damage_file", DAMAGES)
@pytest.mark.parametrize(
    "name",
    [
        "manifest.json",
        "own.safetensors",
        "global/adapter_model.safetensors",
        "global/adapter_config.json",
        "personal/adapter_model.safetensors",
    ],
)
def test_damaged_file_is_named_and_restored(tmp_path, caplog, name, damage_file):
    server = FakeReleaseServer()
    release = fetch_personal_release(ReleaseCache(tmp_path, server.fetch_blob), server)
    original = (path := release.directory / name).read_bytes()
    damage_file(path)

    ReleaseCache(tmp_path, server.fetch_blob).fetch_release(release.id)

    assert path.read_bytes() == original
    assert str(release.directory) in caplog.text and "is damaged" in caplog.text


def test_missing_global_adapter_is_downloaded_again(tmp_path):
    server = FakeReleaseServer()
    release = (cache := ReleaseCache(tmp_path, server.fetch_blob)).fetch_release(server.publish_release(None))
    release.global_path.unlink()

    assert compute_weight_change(cache.fetch_release(release.id).global_path) == 1


def test_adapters_that_cannot_be_rebuilt_are_discarded_without_a_download(tmp_path):
    server = FakeReleaseServer()
    release = fetch_personal_release(ReleaseCache(tmp_path, server.fetch_blob), server)
    for path in (release.local_path, release.personal_path, release.directory / "scores.json"):
        truncate_file(path)
    truncate_file(next(path for path in (tmp_path / "latest").iterdir() if not path.suffix))

    repaired = ReleaseCache(tmp_path, download=None).fetch_release(release.id)

    assert (repaired.local_path, repaired.personal_path, repaired.scores) == (None, None, CandidateScores())
    assert compute_weight_change(repaired.global_path) == 1


def test_release_without_checksums_is_kept_and_still_checked_for_truncation(tmp_path):
    server = FakeReleaseServer()
    release = fetch_personal_release(cache := ReleaseCache(tmp_path, server.fetch_blob), server)
    for path in list(tmp_path.rglob("*.sha256")):
        path.unlink()
    truncate_file(release.global_path)

    cache.fetch_release(release.id)

    paths = (release.global_path, release.local_path, release.personal_path)
    assert [compute_weight_change(path) for path in paths] == [1, 3, 4]


@pytest.mark.parametrize("damage_file", DAMAGES)
def test_damaged_checkpoint_and_current_pointer_count_as_absent(tmp_path, damage_file):
    server = FakeReleaseServer()
    cache = ReleaseCache(tmp_path, server.fetch_blob)
    cache.set_current(release := fetch_personal_release(cache, server))
    damage_file(tmp_path / "releases" / "current")
    damage_file(tmp_path / "latest" / "learned.json")

    assert (cache.get_current(), cache.checkpoint.get_record(release.manifest.parent)) == (None, None)
