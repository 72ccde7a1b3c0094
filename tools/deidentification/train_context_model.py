"""Train privacy/deidentify/context_model.py on training_notes.txt. Run it again after changing the tagger.

The notes and their labels are model-written: <an identifier>, {a clinical term}. Each is also read with other names and
drugs, and without capitalisation. It needs the packages that build_vocabulary.py lists.
"""

import random
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from build_vocabulary import read_person_names
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from fedbridge.models.hub import TAGGER
from fedbridge.models.tagger import EntityTagger
from fedbridge.privacy.deidentify.context_model import WEIGHTS_PATH, build_context_features, build_word_features
from fedbridge.privacy.deidentify.entities import build_tagger_input, group_windows, is_candidate
from fedbridge.privacy.deidentify.lexicon import load_vocabulary, load_word_lists
from fedbridge.privacy.deidentify.medical_terms import is_drug, is_namesake
from fedbridge.privacy.deidentify.spelling import score_spelling
from fedbridge.privacy.deidentify.token_classes import TokenClass, classify_token, fold_word, is_listed_name
from fedbridge.privacy.deidentify.tokenized_text import RARE_CLASSES, TokenizedText

NOTES_PATH = Path(__file__).with_name("training_notes.txt")
_ANNOTATION = re.compile(r"(<.*?>|\{.*?\})")
_CASE_CONVERSIONS = (str, str, str, str, str, str, str, str, str.lower, str.upper)
_CONTEXT_SCALE = 0.1  # Relative to the word features, so that the penalty is stronger on the hidden states.
_PENALTY = 2

type ClassifyFunction = Callable[[str], TokenClass]


class Example(NamedTuple):
    context_features: NDArray[np.float32]
    word_features: NDArray[np.float32]
    is_identifier: bool


@cache
def list_substitutes() -> dict[str, list[str]]:
    return {
        "people": sorted(load_vocabulary("people")),
        "world": sorted(read_person_names()),
        "drugs": sorted(drug for drug in load_vocabulary("drugs") if len(drug) < 10),
        "namesakes": sorted(filter(str.isalpha, load_word_lists("namesakes"))),
    }


def replace_word(word: str, is_identifier: bool, classify: ClassifyFunction, rng: random.Random) -> str:
    """Return a random word of the same kind as `word`. Eponyms become surnames, so that only context separates them."""
    key = fold_word(word)
    if is_identifier and classify(key) in RARE_CLASSES:
        kind = rng.choice(["people", "people", "people", "world", "world", "world", "namesakes"])
    elif not is_identifier and (is_namesake(key) or (classify(key) in RARE_CLASSES and is_listed_name(key))):
        kind = rng.choice(["namesakes", "namesakes", "people"])
    elif not is_identifier and (is_drug(key) or (classify(key) is TokenClass.UNKNOWN and score_spelling(key) < -1)):
        kind = "drugs"
    else:
        return word
    substitute = rng.choice(list_substitutes()[kind])
    return substitute.upper() if word.isupper() else substitute if word.islower() else substitute.capitalize()


def randomize_note(note: str, classify: ClassifyFunction, rng: random.Random) -> str:
    def randomize_annotation(annotation: re.Match[str]) -> str:
        is_identifier = annotation[0][0] == "<"
        return re.sub(r"[^\W\d]{4,}", lambda word: replace_word(word[0], is_identifier, classify, rng), annotation[0])

    return _ANNOTATION.sub(randomize_annotation, note)


def extract_examples(note: str, tagger: EntityTagger, classify: ClassifyFunction) -> Iterator[Example]:
    """Yield an example for each candidate token of the annotated `note`."""
    text, labels = "", []
    for part in _ANNOTATION.split(note):
        content = part[1:-1] if _ANNOTATION.fullmatch(part) else part
        text += content
        labels += [part.startswith("<")] * len(content)
    doc = TokenizedText(text, classify)
    candidates = [index for index in range(len(doc.tokens)) if is_candidate(doc, index)]
    for window, window_candidates in group_windows(doc, candidates):
        inputs, positions = build_tagger_input(doc, window, window_candidates)
        features = build_context_features(tagger.classify_words(inputs)[1])
        for index in window_candidates:
            yield Example(features[positions[index]], build_word_features(doc[index]), labels[doc[index].start])


def fit_weights(examples: list[Example]) -> dict[str, NDArray[np.float32]]:
    context, words, labels = map(np.array, zip(*examples, strict=True))
    mean = context.mean(axis=0)
    model = LogisticRegression(alpha=_PENALTY, fit_intercept=False, max_iter=1000)
    model.fit(np.hstack([(context - mean) * _CONTEXT_SCALE, words]), labels)
    context_weights, word_weights = np.split(model.coef_[0].astype(np.float32), [len(mean)])
    context_weights *= _CONTEXT_SCALE
    word_weights[0] -= mean @ context_weights
    return {"context": context_weights, "word": word_weights}


def collect_examples() -> list[list[Example]]:
    """Return the examples of each training note, then those of each round of variants, in the notes' order."""
    tagger, rng = EntityTagger(TAGGER), random.Random(0)
    classify = cache(partial(classify_token, tagger.get_token_rank))
    notes = NOTES_PATH.read_text("utf-8").strip().split("\n\n")
    variants = [
        convert_case(randomize_note(note, classify, rng)) for convert_case in _CASE_CONVERSIONS for note in notes
    ]
    return [list(extract_examples(note, tagger, classify)) for note in (*notes, *variants)]


if __name__ == "__main__":
    weights = fit_weights([example for examples in collect_examples() for example in examples])
    np.savez(WEIGHTS_PATH, context=weights["context"], word=weights["word"])
