from types import SimpleNamespace

from fedbridge.client.training_history import TrainingHistory


def test_affected_releases_are_limited_to_the_lineage_of_the_round(tmp_path):
    manifests = {
        "base": SimpleNamespace(round=0, parent=None),
        "r1": SimpleNamespace(round=1, parent="base"),
        "r2": SimpleNamespace(round=2, parent="r1"),
        "r3": SimpleNamespace(round=3, parent="r2"),
        "new-base": SimpleNamespace(round=3, parent=None),
        "r4": SimpleNamespace(round=4, parent="new-base"),
    }
    history = TrainingHistory(tmp_path)
    history.record_patients(["trained"], 2)

    for release_id in ("r1", "r3", "r4"):
        history.record_release(release_id, manifests.__getitem__)

    affected = history.find_affected_releases(history.find_rounds(["trained"]))
    assert [entry.release for entry in affected] == ["r2", "r3"]
    assert history.find_rounds(["untrained"]) == []
