"""`fedbridge models`: download and convert the pretrained models ahead of time."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fedbridge.cli.output import log_progress
from fedbridge.defaults import DEFAULT_BASE_MODEL, DEFAULT_ENCODER

ModelOption = Annotated[str, Option(help="The base model's name on the hub.")]
EncoderOption = Annotated[str, Option(help="The encoder's name on the hub.")]


def fetch_models(
    out: Annotated[Path, Option(envvar="FEDBRIDGE_MODELS", help="The models directory.")],
    model: ModelOption = DEFAULT_BASE_MODEL,
    revision: Annotated[str | None, Option(help="The base model's commit.  [default: the latest]")] = None,
    encoder: EncoderOption = DEFAULT_ENCODER,
) -> None:
    """Download the models to a directory, so that services can run offline. Existing models are only verified."""
    from fedbridge.models import hub

    for model_ref, file_patterns in (
        (hub.ModelRef(name=model, revision=revision), hub.LANGUAGE_MODEL_FILES),
        (hub.ENCODER, hub.ENCODER_FILES),
        *([] if encoder == hub.ENCODER.name else [(hub.ModelRef(name=encoder), hub.ENCODER_FILES)]),
        *((classifier, hub.CLASSIFIER_FILES) for classifier in hub.CLASSIFIERS),
    ):
        log_progress(f"Fetching {model_ref.name}, unless cached")
        hub.copy_model(out, model_ref, file_patterns)


def convert_models(model: ModelOption = DEFAULT_BASE_MODEL, encoder: EncoderOption = DEFAULT_ENCODER) -> None:
    """Convert the models for this machine, so that nodes can share a read-only cache."""
    from fedbridge.answering.engine import onnx_engine
    from fedbridge.federation.recipe import Recipe
    from fedbridge.models import hub
    from fedbridge.models.cross_encoder import CrossEncoder
    from fedbridge.models.tagger import EntityTagger
    from fedbridge.retrieval.embedding import SentenceEncoder

    base_model = hub.DEFAULT_SOURCE.pin_model(model)
    onnx_engine.convert_model(hub.DEFAULT_SOURCE.fetch_language_model(base_model), Recipe().targets)
    # Each constructor converts its model, unless the cache has it.
    for name in (DEFAULT_ENCODER, encoder):
        SentenceEncoder(hub.DEFAULT_SOURCE.pin_model(name))
    for classifier in (hub.RERANKER, hub.ENTAILMENT):
        CrossEncoder(classifier)
    EntityTagger(hub.TAGGER)
