"""The de-identification pipeline: rules, then the NER tagger, then the identifiers already known for the case."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial

from fedbridge.models.hub import DEFAULT_SOURCE, TAGGER, ModelSource
from fedbridge.models.tagger import EntityTagger
from fedbridge.privacy.deidentify.context_model import TagFunction, compute_word_tags
from fedbridge.privacy.deidentify.entities import find_entities
from fedbridge.privacy.deidentify.known_identifiers import KnownIdentifiers
from fedbridge.privacy.deidentify.rules.addresses import find_addresses
from fedbridge.privacy.deidentify.rules.ages import find_ages
from fedbridge.privacy.deidentify.rules.dates import find_dates
from fedbridge.privacy.deidentify.rules.formats import find_formats
from fedbridge.privacy.deidentify.rules.institutions import find_institutions
from fedbridge.privacy.deidentify.rules.numbers import find_numbers
from fedbridge.privacy.deidentify.rules.people import find_people
from fedbridge.privacy.deidentify.spans import Span, map_to_original, merge_spans, replace_spans
from fedbridge.privacy.deidentify.token_classes import TokenClass, classify_token
from fedbridge.privacy.deidentify.tokenized_text import TokenizedText
from fedbridge.records import Case
from fedbridge.runtime.background import LazyResource

_TEXT_FIELDS = ("question", "answer", "text")
_RULES = (find_formats, find_numbers, find_dates, find_ages, find_addresses, find_institutions, find_people)
_MAX_PASSES = 6


class Deidentifier:
    """Replaces identifiers in text with placeholders such as `[NAME]`.

    Construction is cheap, and an instance is thread-safe. The tagger is loaded on first use and unloaded when idle.

    Args:
        source: Where the tagger's files are fetched from.
    """

    def __init__(self, source: ModelSource = DEFAULT_SOURCE) -> None:
        self._model = LazyResource(partial(_load_tagger, source))

    def text(self, text: str, known: Sequence[str] = ()) -> str:
        """Return `text` with each identifier replaced by a placeholder.

        Args:
            text: The text to de-identify.
            known: Names, record numbers and other identifiers that may occur in `text`.
        """
        return replace_spans(text, self.spans(text, known))

    def spans(self, text: str, known: Sequence[str] = ()) -> list[Span]:
        """Return the spans that `self.text(text, known)` replaces, sorted and without overlaps."""
        return self._find_spans([text], known)[0]

    def deidentify_case(self, case: Case) -> Case:
        """Return a copy of `case` with its text fields de-identified and its `identifiers` emptied.

        The fields are processed together, so that a name detected in one is removed from all.
        """
        redacted = {
            field: replace_spans(getattr(case, field), spans) for field, spans in self.find_case_spans(case).items()
        }
        return case.model_copy(update={**redacted, "identifiers": ()})

    def find_case_spans(self, case: Case) -> dict[str, list[Span]]:
        """Return the spans that `deidentify_case(case)` replaces, by field name."""
        numbers = [identifier.value for identifier in (*case.patient_identifiers, *case.merged_identifiers)]
        spans_by_field = self._find_spans(
            [getattr(case, field) for field in _TEXT_FIELDS], [*case.identifiers, case.patient_id, *numbers]
        )
        return dict(zip(_TEXT_FIELDS, spans_by_field, strict=True))

    def _find_spans(self, texts: Sequence[str], identifiers: Sequence[str]) -> list[list[Span]]:
        tagger, classify = self._model.get_value()
        tag = cache(partial(compute_word_tags, tagger))
        known = KnownIdentifiers()
        for identifier in identifiers:
            known.add_field(TokenizedText(identifier, classify))

        # A placeholder changes the context of its neighbours, so repeat on the redacted texts until nothing is new.
        removed: list[list[Span]] = [[] for _ in texts]
        for _ in range(_MAX_PASSES):
            docs = [
                TokenizedText(replace_spans(text, spans), classify) for text, spans in zip(texts, removed, strict=True)
            ]
            new_spans = _run_pass(docs, known, tag)
            if not any(new_spans):
                break
            removed = [
                merge_spans(text, [*old, *map_to_original(new, old)])
                for text, old, new in zip(texts, removed, new_spans, strict=True)
            ]
        return removed


def _run_pass(docs: Sequence[TokenizedText], known: KnownIdentifiers, tag: TagFunction) -> list[list[Span]]:
    """Return the spans that one pass detects in each of `docs`, and add their names and numbers to `known`."""
    new_spans = []
    for doc in docs:
        spans = [span for rule in _RULES for span in rule(doc)]
        spans = merge_spans(doc.text, [*spans, *find_entities(doc, tag, merge_spans(doc.text, spans))])
        for span in spans:
            known.add_span(doc, span)
        new_spans.append(spans)
    return [[*spans, *known.find_spans(doc)] for doc, spans in zip(docs, new_spans, strict=True)]


def _load_tagger(source: ModelSource) -> tuple[EntityTagger, Callable[[str], TokenClass]]:
    tagger = EntityTagger(TAGGER, source)
    return tagger, lru_cache(maxsize=30_000)(partial(classify_token, tagger.get_token_rank))
