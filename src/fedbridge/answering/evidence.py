"""The few statements that an answer may stand on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fedbridge.answering.context import RetrievalContext
from fedbridge.answering.question import ParsedQuery
from fedbridge.answering.search import MatchLevel, SearchResult
from fedbridge.answering.symptoms import SYMPTOMS, extract_findings
from fedbridge.retrieval.passage import Passage
from fedbridge.text import chunking
from fedbridge.text.sentences import split_sentences
from fedbridge.text.tokenization import tokenize_content_stems, tokenize_stems

_PASSAGES, _CASES, _CONDITIONS = 2, 2, 3
_READ = 16  # statements
_CHOSEN, _CHARACTERS = 3, 700
_MARGIN = 4.5  # A statement that the reranker scores this far below the best is left out.
_PER_SENTENCE = 1.0  # The reranker favours length, and a reader a sentence that stands alone.
_MIN_TERMS = 3
_DOSING = re.compile(
    r"\d\s*(?:[mµμu]?g|mcg|ml|cc|iu|units?|meq|mmol|(?:milli|micro)?grams?|millilit\w+|mg/kg)\b(?!\s*/\s*d?l)|"
    r"\b(?:(?:\d+|half a|one|two|three|four) (?:\w+ )?(?:tablets?|pills?|capsules?|puffs?|drops?|sprays?|\w*spoons?)|"
    r"(?:once|twice|times) (?:a |per |every )?(?:day|daily|week|weekly|night|nightly)|every \S+(?: to \S+)? hours|"
    r"[btq]\.?i\.?d|q\d+h|q\.?d|q\.?h\.?s|prn|dos(?:es?|age|ing))\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Statement:
    text: str
    passage: Passage
    essential: bool = False
    """Quoted if the model passes it over: the best one, and a case's, which nothing teaches the model to repeat."""


def extract_statements(passages: Sequence[Passage]) -> list[Statement]:
    """Those that are whole and assert something, each once. What one patient was given is no advice for another."""
    found: dict[str, Statement] = {}
    for passage in passages:
        for text in chunking.split_statements(passage.text):
            asserts = not text.endswith(("?", ":")) and len(tokenize_content_stems(text)) >= _MIN_TERMS
            if (
                asserts
                and chunking.TRUNCATION_MARKER not in text
                and not (passage.kind == "case" and _DOSING.search(text))
            ):
                found.setdefault(text, Statement(text, passage))
    return list(found.values())


def select_for_subject(query: ParsedQuery, found: SearchResult, context: RetrievalContext) -> list[Statement]:
    """The statements that answer best, in their sources' order: of the knowledge base, and then of cases."""
    known = extract_statements(found.knowledge[:_PASSAGES])
    if found.match_level == MatchLevel.MENTION:  # The rest of such a passage is about something else.
        known = [
            statement
            for statement in known
            if set(tokenize_stems(query.subject)) <= set(tokenize_stems(statement.text))
        ]
    seen = extract_statements(found.cases[:_CASES])
    return _best(query.text, known, context, _CHOSEN) + _best(query.text, seen, context, _CASES)


def select_for_conditions(description: str, found: SearchResult) -> list[Statement]:
    """For each condition and case, the statement that has the most in common with the description."""
    said = set(tokenize_stems(extract_findings(description) or description))

    def shared(statement: Statement) -> int:
        common = said.intersection(tokenize_content_stems(statement.text))
        return len(common) + 2 * len(common & SYMPTOMS)

    def best(passages: Sequence[Passage]) -> list[Statement]:
        each = [max(candidates, key=shared) for passage in passages if (candidates := extract_statements([passage]))]
        return [statement for statement in each if shared(statement) >= 2]

    return best(found.knowledge)[:_CONDITIONS] + best(found.cases[: 2 * _CASES])[:_CASES]


def _best(question: str, candidates: list[Statement], context: RetrievalContext, count: int) -> list[Statement]:
    scores = {
        s: float(context.reranker.compute_logits(question, s.text)[0])
        - _PER_SENTENCE * len(split_sentences(s.text)) ** 0.5
        for s in candidates[:_READ]
    }
    chosen: list[Statement] = []
    for statement in sorted(scores, key=scores.__getitem__, reverse=True)[:count]:
        fits = sum(len(other.text) for other in (*chosen, statement)) <= _CHARACTERS
        if not chosen or (fits and scores[statement] >= scores[chosen[0]] - _MARGIN):
            chosen.append(statement)
    return [
        replace(s, essential=s is chosen[0] or s.passage.kind == "case") for s in sorted(chosen, key=candidates.index)
    ]
