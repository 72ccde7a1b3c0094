import shutil

import pytest
from support.demo_process import run_fedbridge

from fedbridge.cli import models
from fedbridge.errors import InputError
from fedbridge.models import hub, offline_store
from fedbridge.retrieval.embedding import SentenceEncoder

ENCODER = hub.ModelRef(name=hub.DEFAULT_ENCODER)


@pytest.fixture(scope="module")
def fetched(tmp_path_factory):
    hub.copy_model(root := tmp_path_factory.mktemp("models"), ENCODER, hub.ENCODER_FILES)
    return root


@pytest.fixture
def offline_root(fetched, tmp_path, monkeypatch):
    """A copy, on a machine with no network."""
    monkeypatch.setenv("FEDBRIDGE_MODELS", str(root := shutil.copytree(fetched, tmp_path / "models")))
    monkeypatch.setattr("huggingface_hub.snapshot_download", None)
    return root


def test_a_copied_store_serves_its_model(offline_root):
    (vector,) = SentenceEncoder(hub.DEFAULT_SOURCE.pin_model(ENCODER.name)).embed_texts(["gout"])

    assert vector.shape == (384,)
    assert not [path for path in offline_root.rglob("*") if path.is_symlink()]


def test_fetch_and_the_services_agree_on_the_classifiers(tmp_path, monkeypatch):
    copied = []
    monkeypatch.setattr(hub, "copy_model", lambda root, model, patterns: copied.append((model, patterns)))

    models.fetch_models(tmp_path)

    for classifier in (hub.RERANKER, hub.ENTAILMENT, hub.TAGGER):
        assert classifier.revision
        assert (classifier, hub.CLASSIFIER_FILES) in copied


def test_a_damaged_file_is_named(offline_root):
    with (offline_store.get_model_directory(offline_root, ENCODER.name) / "onnx" / "model.onnx").open("r+b") as weights:
        weights.seek(1_000_000)
        weights.write(b"rot")

    with pytest.raises(InputError, match=r"model\.onnx is missing or damaged"):
        hub.DEFAULT_SOURCE.fetch_encoder(hub.DEFAULT_SOURCE.pin_model(ENCODER.name))


def test_another_revision_or_model_is_refused(offline_root):
    with pytest.raises(InputError, match="--revision 0123"):
        hub.DEFAULT_SOURCE.fetch_encoder(hub.ModelRef(name=ENCODER.name, revision="0123"))
    with pytest.raises(InputError, match="fedbridge models fetch"):
        hub.DEFAULT_SOURCE.pin_model(hub.DEFAULT_BASE_MODEL)


def test_a_download_that_was_altered_in_transit_leaves_nothing(tmp_path, monkeypatch):
    import huggingface_hub

    download = huggingface_hub.snapshot_download

    def download_altered(*arguments, local_dir=None, **options):
        snapshot = download(*arguments, local_dir=local_dir, **options)
        if local_dir:
            (local_dir / "config.json").write_text("{}")
        return snapshot

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download_altered)

    with pytest.raises(InputError, match="isn't what the hub publishes"):
        hub.copy_model(tmp_path, ENCODER, ["config.json"])
    assert not offline_store.get_model_directory(tmp_path, ENCODER.name).exists()


def test_a_model_that_will_not_download_gets_one_line(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")

    result = run_fedbridge("models", "fetch", "--out", tmp_path, "--model", "fedbridge/absent", check=False)

    assert result.returncode == 2
    assert result.stderr.splitlines()[-1].startswith("fedbridge: can't download the model fedbridge/absent")
