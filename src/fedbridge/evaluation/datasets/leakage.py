"""Detect test questions that occur in a model's training data or retrieval corpus."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from fedbridge.text.sentences import split_sentences
from fedbridge.text.tokenization import tokenize_words

_NGRAM_WORDS = 8

type _Ngram = tuple[str, ...]


def find_leaked_indices(questions: Sequence[str], texts: Iterable[str]) -> set[int]:
    """Return the indices of the `questions` that one of `texts` contains, ignoring case and punctuation.

    A text contains a question if it has more than half of the question's 8-grams. So a stock closing line is no match,
    and one changed word doesn't hide a match. A shorter question must equal one of the text's lines or sentences.
    """
    indices_by_ngram: defaultdict[_Ngram, list[int]] = defaultdict(list)
    ngram_counts = []
    for index, question in enumerate(questions):
        words = tokenize_words(question)
        ngrams = set(_iter_ngrams(words)) or {tuple(words)}
        ngram_counts.append(len(ngrams))
        for ngram in ngrams - {()}:
            indices_by_ngram[ngram].append(index)

    leaked: set[int] = set()
    for text in texts:
        spans = [span for line in text.splitlines() for span in (line, *split_sentences(line))]
        short_spans = (tuple(tokenize_words(span)) for span in spans if span.count(" ") < 2 * _NGRAM_WORDS)
        shared_ngrams = indices_by_ngram.keys() & {*_iter_ngrams(tokenize_words(text)), *short_spans}
        match_counts = Counter(index for ngram in shared_ngrams for index in indices_by_ngram[ngram])
        leaked.update(index for index, count in match_counts.items() if 2 * count > ngram_counts[index])
    return leaked


def _iter_ngrams(words: Sequence[str]) -> Iterator[_Ngram]:
    return zip(*(words[start:] for start in range(_NGRAM_WORDS)), strict=False)
