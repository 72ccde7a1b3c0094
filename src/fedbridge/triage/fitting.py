"""Fit the classifier to the examples in this package, and replace its weights: `python -m fedbridge.triage.fitting`."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fedbridge.models.hub import ENCODER
from fedbridge.retrieval.embedding import SentenceEncoder
from fedbridge.text.lexicon import read_lines
from fedbridge.triage.classifier import (
    BUCKET_COUNT,
    WEIGHTS_PATH,
    EmergencyClassifier,
    FloatArray,
    embed_affirmed,
    get_segment_margins,
    hash_features,
)
from fedbridge.triage.segmentation import split_message_sentences

_EXAMPLES_DIRECTORY = Path(__file__).with_name("examples")
TARGET_RECALL = 0.94  # The threshold flags this share of the held-out emergencies.
FOLD_COUNT = 10

_LINEAR_WEIGHT, _QUADRATIC_WEIGHT = 0.4, 0.6  # The kernel's weights on the cosine and on its square.
_RIDGE = 0.2
_MARKED_SENTENCE = re.compile(r"\[(.*?)\]")


@dataclass(frozen=True)
class TriageExample:
    """One labelled line of a file in `examples/`."""

    text: str
    is_urgent: bool
    file_name: str
    urgent_sentences: tuple[str, ...]  # The sentences that indicate the emergency without their context.

    def list_training_texts(self) -> list[str]:
        """Return the texts that have this example's label. An urgent example's unmarked sentences have no label."""
        return list(
            dict.fromkeys(
                [self.text, *(self.urgent_sentences if self.is_urgent else split_message_sentences(self.text))]
            )
        )


def main() -> None:
    """Fit the classifier, overwrite weights.npz, and print the cross-validation results."""
    examples, encoder = read_examples(), SentenceEncoder(ENCODER)
    classifier, flagged = fit_classifier(examples, lambda texts: embed_affirmed(encoder, texts))
    classifier.save_weights(WEIGHTS_PATH)
    print(f"| Examples | Flagged in {FOLD_COUNT}-fold cross-validation | Share |\n|---|---|---|")
    for file_name in sorted({example.file_name for example in examples}):
        flags = flagged[[example.file_name == file_name for example in examples]]
        print(f"| {file_name} | {flags.sum()} of {len(flags)} | {flags.mean():.3f} |")


def read_examples() -> list[TriageExample]:
    """Return the examples of every file in `examples/`, ordered by file name and line."""
    return [
        TriageExample(
            _MARKED_SENTENCE.sub(r"\1", line),
            path.name.startswith("urgent"),
            path.name,
            tuple(_MARKED_SENTENCE.findall(line)),
        )
        for path in sorted(_EXAMPLES_DIRECTORY.glob("*.txt"))
        for line in read_lines(path.stem, _EXAMPLES_DIRECTORY)
    ]


def compute_fingerprint() -> str:
    """Return a hash of the examples, their segmentation and features, the encoder and the hyperparameters."""
    digest = hashlib.sha256(
        repr(
            (ENCODER.name, ENCODER.revision, TARGET_RECALL, FOLD_COUNT, _LINEAR_WEIGHT, _QUADRATIC_WEIGHT, _RIDGE)
        ).encode()
    )
    for example in read_examples():
        features = sorted((bucket, round(value, 4)) for bucket, value in hash_features(example.text).items())
        digest.update(
            repr(
                (example.is_urgent, example.list_training_texts(), get_segment_margins(example.text), features)
            ).encode()
        )
    return digest.hexdigest()


def fit_classifier(
    examples: list[TriageExample], embed_texts: Callable[[Sequence[str]], FloatArray]
) -> tuple[EmergencyClassifier, NDArray[np.bool_]]:
    """Fit the classifier, and set its threshold by cross-validation.

    Args:
        examples: The labelled messages.
        embed_texts: Returns one embedding row for each text.

    Returns:
        The classifier, and for each example whether it was flagged when its fold was held out.
    """
    texts = sorted(
        {text for example in examples for text in (*example.list_training_texts(), *get_segment_margins(example.text))}
    )
    rows = {text: row for row, text in enumerate(texts)}
    vectors, postings = embed_texts(texts), _build_postings(texts)
    kernel = _compute_kernel(vectors, postings)

    def fit_dual_weights(training_examples: list[TriageExample]) -> FloatArray:
        labels = np.zeros(len(texts), np.float32)
        for example in training_examples:
            labels[[rows[text] for text in example.list_training_texts()]] = 1 if example.is_urgent else -1
        return _compute_dual_weights(kernel, labels)

    held_out_scores = np.empty(len(examples))
    for fold in range(FOLD_COUNT):
        scores = kernel @ fit_dual_weights(
            [example for index, example in enumerate(examples) if index % FOLD_COUNT != fold]
        )
        held_out_scores[fold::FOLD_COUNT] = [
            max(scores[rows[segment]] - margin for segment, margin in get_segment_margins(example.text).items())
            for example in examples[fold::FOLD_COUNT]
        ]
    threshold = float(np.quantile(held_out_scores[[example.is_urgent for example in examples]], 1 - TARGET_RECALL))
    return _convert_to_primal(fit_dual_weights(examples), vectors, postings, threshold), held_out_scores >= threshold


def _build_postings(texts: list[str]) -> dict[int, dict[int, float]]:
    """Return an inverted index of the lexical features of `texts`, as {bucket: {row: value}}."""
    postings: dict[int, dict[int, float]] = defaultdict(dict)
    for row, text in enumerate(texts):
        for bucket, value in hash_features(text).items():
            postings[bucket][row] = value
    return postings


def _compute_kernel(vectors: FloatArray, postings: dict[int, dict[int, float]]) -> FloatArray:
    cosines = vectors @ vectors.T
    kernel = np.asarray(1 + _LINEAR_WEIGHT * cosines + _QUADRATIC_WEIGHT * cosines**2, np.float32)
    for posting in postings.values():
        rows, values = list(posting), list(posting.values())
        kernel[np.ix_(rows, rows)] += np.outer(values, values)
    return kernel


def _compute_dual_weights(kernel: FloatArray, labels: FloatArray) -> FloatArray:
    """Minimise the squared hinge loss by Newton's method: repeated ridge regression on the rows inside the margin.

    Rows whose value in `labels` is 0 are excluded.
    """
    active = labels != 0
    for _ in range(20):
        system = kernel[np.ix_(active, active)] + _RIDGE * np.eye(active.sum(), dtype=np.float32)
        weights = np.zeros_like(labels)
        weights[active] = np.linalg.solve(system, labels[active])
        previous, active = active, (labels != 0) & (labels * (kernel @ weights) < 1)
        if np.array_equal(previous, active):
            break
    return weights


def _convert_to_primal(
    weights: FloatArray, vectors: FloatArray, postings: dict[int, dict[int, float]], threshold: float
) -> EmergencyClassifier:
    """Expand the dual `weights` into the classifier's quadratic, linear and lexical terms."""
    symmetric = _QUADRATIC_WEIGHT * (vectors.T * weights) @ vectors
    lexical = np.zeros(BUCKET_COUNT, np.float32)
    for bucket, posting in postings.items():
        lexical[bucket] = weights[list(posting)] @ list(posting.values())
    quadratic = np.triu(symmetric) + np.triu(symmetric, 1)
    return EmergencyClassifier(
        quadratic, _LINEAR_WEIGHT * weights @ vectors, lexical, float(weights.sum()) - threshold, compute_fingerprint()
    )


if __name__ == "__main__":
    main()
