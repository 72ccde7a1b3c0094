"""A named-entity tagger for people, locations and organisations."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from fedbridge.models import hub
from fedbridge.models.labels import read_labels
from fedbridge.models.onnx_sessions import convert_in_child, open_prepacked

_MAX_TOKENS = 512
_STATE_LAYER = 4  # Later layers keep little but the entity label.


class EntityTagger:
    def __init__(self, model: hub.ModelRef, source: hub.ModelSource = hub.DEFAULT_SOURCE) -> None:
        model_directory = source.fetch_classifier(model)
        # Inputs are a few words long, so on a busy machine a second thread doubles the cost.
        self._session = open_prepacked(
            convert_in_child("fedbridge.models.export:export_tagger", model_directory, str(_STATE_LAYER)), threads=1
        )
        self._tokenizer = Tokenizer.from_file(str(model_directory / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        # B-PER begins a person's name and I-PER continues it; both count as PER.
        labels = [label.rpartition("-")[2] for label in read_labels(model_directory)]
        self._kinds = sorted(set(labels))
        self._pooling = np.array([[label == kind for kind in self._kinds] for label in labels], np.float32)

    def get_token_rank(self, word: str) -> int | None:
        """Return `word`'s index in the vocabulary, which is case-sensitive and sorted by frequency, or None."""
        rank: int | None = self._tokenizer.token_to_id(word)
        return rank

    def classify_words(self, words: Sequence[str]) -> tuple[list[dict[str, float]], NDArray[np.float32]]:
        """Return each word's probability of PER, LOC, ORG, MISC and O (none), and its mean hidden state.

        Both are zeros for words past `_MAX_TOKENS`.
        """
        encoding = self._tokenizer.encode(list(words), is_pretokenized=True)
        logits, states = self._session.run(None, {"ids": [encoding.ids]})  # (tokens, labels), (tokens, hidden)
        exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
        token_probabilities = exponentials / exponentials.sum(axis=1, keepdims=True) @ self._pooling  # (tokens, kinds)
        word_probabilities = np.zeros((len(words), len(self._kinds)))
        # The model was trained on each word's first token, so that one is written last.
        for word, probabilities in reversed(list(zip(encoding.word_ids, token_probabilities, strict=True))):
            if word is not None:
                word_probabilities[word] = probabilities
        membership = np.array(
            [[word == index for word in encoding.word_ids] for index in range(len(words))], np.float32
        )
        word_states = np.einsum("wt,th->wh", membership / membership.sum(axis=1, keepdims=True).clip(min=1), states)
        return [dict(zip(self._kinds, row, strict=True)) for row in word_probabilities.tolist()], word_states
