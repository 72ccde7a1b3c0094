"""What a starting node serves from its cache. The engine and the server's session are fakes."""

from unittest.mock import Mock

import pytest
from support.damage import truncate_file
from support.hospital_data import FakeReleaseServer

from fedbridge.client.release_cache import ReleaseCache
from fedbridge.client.training_history import TrainingHistory
from fedbridge.errors import FedBridgeError, UnavailableError
from fedbridge.node.serving import serving_models
from fedbridge.node.settings import NodeSettings
from fedbridge.node.sync.release_sync import ReleaseSync


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(serving_models, "OnnxEngine", Mock())
    return FakeReleaseServer()


@pytest.fixture
def release(tmp_path, server):
    cache = ReleaseCache(tmp_path, server.fetch_blob)
    cache.set_current(release := cache.fetch_release(server.publish_release(None)))
    return release


def create_sync(home, download, server_release=None, **settings):
    connection = Mock(state=Mock(release=server_release, round=1, kept=[]) if server_release else None)
    cache = ReleaseCache(home, download)
    return ReleaseSync(NodeSettings(home=home, **settings), connection, cache, TrainingHistory(home), Mock())


@pytest.mark.parametrize("is_connected", [False, True])
def test_cached_release_of_a_disallowed_model_is_not_served(tmp_path, server, release, is_connected):
    sync = create_sync(tmp_path, server.fetch_blob, is_connected and release.id, allowed_models=["another"])

    with pytest.raises(FedBridgeError, match="allowed_models"):
        sync.sync_release()
    assert sync.models is None


def test_truncated_adapter_is_named_while_offline_and_downloaded_later(tmp_path, server, release):
    original = release.global_path.read_bytes()
    truncate_file(release.global_path)

    with pytest.raises(FedBridgeError, match=f"{release.global_path} is damaged"):
        create_sync(tmp_path, Mock(side_effect=UnavailableError("no server"))).sync_release()
    (sync := create_sync(tmp_path, server.fetch_blob, release.id)).sync_release()

    assert sync.models.release.global_path.read_bytes() == original


def test_cached_release_that_cannot_be_repaired_does_not_block_the_next(tmp_path, server, release):
    truncate_file(release.global_path)
    next_id, downloads = server.publish_release(release.id), []

    def download_unless_pruned(digest):
        downloads.append(digest)
        if next_id not in downloads:
            raise FedBridgeError("the file was pruned")
        return server.fetch_blob(digest)

    (sync := create_sync(tmp_path, download_unless_pruned, next_id)).sync_release()

    assert sync.models.release.id == next_id


def test_adapter_that_is_damaged_while_unloaded_is_repaired_for_the_next_question(tmp_path, server, release):
    original = release.global_path.read_bytes()
    (sync := create_sync(tmp_path, server.fetch_blob)).sync_release()
    truncate_file(release.global_path)

    assert sync.models.get_model(personal=False).release == release.id
    assert release.global_path.read_bytes() == original
    sync.models.unload_models()


def test_converted_model_that_cannot_be_loaded_is_named(tmp_path, server, release, monkeypatch):
    monkeypatch.setattr(serving_models, "OnnxEngine", Mock(side_effect=RuntimeError))
    monkeypatch.setattr(serving_models, "convert_model", lambda *_: tmp_path / "converted")

    with pytest.raises(FedBridgeError, match=f"{tmp_path / 'converted'} can't be loaded"):
        create_sync(tmp_path, server.fetch_blob).sync_release()
