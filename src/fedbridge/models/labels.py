"""A classifier's output labels."""

import json
from pathlib import Path


def read_labels(model_directory: Path) -> list[str]:
    """Return the labels of the classifier in `model_directory`, in the order of its logits."""
    labels = json.loads((model_directory / "config.json").read_bytes())["id2label"]
    return [labels[str(index)] for index in range(len(labels))]
