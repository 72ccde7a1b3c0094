"""A candidate model with retrieval. It runs the production answering steps, and batches generation between them."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel

from fedbridge.answering import answer
from fedbridge.answering.citations import CitationBuilder
from fedbridge.answering.conditions import search_conditions
from fedbridge.answering.context import RetrievalContext
from fedbridge.answering.evidence import Statement, select_for_subject
from fedbridge.answering.prompts import build_mining_prompt
from fedbridge.answering.question import ParsedQuery
from fedbridge.evaluation.models.candidates import CandidateModel
from fedbridge.federation.adapters import Adapter, encode_adapter
from fedbridge.protocol.answers import MAX_QUESTION_CHARACTERS
from fedbridge.protocol.wire import compute_digest
from fedbridge.text.sentences import split_sentences

_BATCH_SIZE = 100
_CITATION_MARKER = re.compile(r" \[\d+\]")
_WARNINGS = (answer.INEXACT_MATCH_WARNING, answer.NO_DIAGNOSIS_WARNING)
_BOILERPLATE = re.compile("|".join([*map(re.escape, _WARNINGS), "\n\nI read \u201c.*", "[\u201c\u201d]"]))


class ContextStatement(BaseModel):
    """A retrieved statement, as it is shown to the model and stored in the result cache."""

    text: str
    document_id: str
    is_case: bool


class GeneratedAnswer(BaseModel):
    text: str
    contexts: list[str] | None = None
    """The retrieved statements, or None without retrieval."""
    abstained: bool = False

    @property
    def claim_text(self) -> str:
        """`text` without the pipeline's fixed warnings and quotation marks, which make no claim."""
        return _BOILERPLATE.sub("", self.text).strip()


@dataclass(frozen=True)
class LazyRetrievalContext:
    """One hospital's corpora, which are loaded only on a cache miss."""

    cache_key: str
    load: Callable[[], RetrievalContext]


@dataclass(frozen=True, eq=False)
class RagModel:
    """Answers as for a clinician of the hospital. `retriever`, `use_mining` and `use_cases` each allow an ablation."""

    candidate: CandidateModel
    corpora: LazyRetrievalContext
    retriever: Adapter
    use_mining: bool = True
    use_cases: bool = True

    def retrieve_statements(self, questions: Sequence[str], label: str) -> list[list[ContextStatement]]:
        """Return the statements to show with each of the closed `questions`."""
        results = self._map_questions("evidence", self._retrieve_batch, questions, f"searching for {label}")
        return [[ContextStatement(**statement) for statement in statements] for statements in results]

    def answer_questions(self, questions: Sequence[str], label: str) -> list[GeneratedAnswer]:
        """Return the verified answer to each of the open `questions`, without citation markers."""
        results = self._map_questions("answer", self._answer_batch, questions, f"answering {label}")
        return [GeneratedAnswer(**result) for result in results]

    def _answer_batch(self, questions: list[str], context: RetrievalContext) -> list[GeneratedAnswer]:
        """The steps of `answer.answer_question`, each applied to every question before the next."""
        queries = [answer.parse_question(question, "", context) for question in questions]
        mined_terms = self._mine_terms([query if query.describes_symptoms else None for query in queries])
        evidence = [
            answer.retrieve_evidence(query, terms, context, with_cases=True)
            for query, terms in zip(queries, mined_terms, strict=True)
        ]
        prompts = list(map(answer.build_draft_prompt, queries, evidence, strict=True))
        drafts = self._generate_sentences(prompts, answer.MAX_ANSWER_TOKENS)
        return [_compose_answer(*steps, context) for steps in zip(queries, evidence, drafts, strict=True)]

    def _retrieve_batch(self, questions: list[str], context: RetrievalContext) -> list[list[ContextStatement]]:
        """Return the evidence that an answer would use.

        A closed question doesn't allow abstention. So where there is no evidence, fall back to the search for
        conditions, which needs no subject.
        """
        queries = [answer.parse_question(question, "", context) for question in questions]
        mined_terms = self._mine_terms([query if query.describes_symptoms else None for query in queries])
        primary = [
            self._retrieve_primary(*inputs, context) for inputs in zip(questions, queries, mined_terms, strict=True)
        ]
        fallbacks = [
            None if statements else ParsedQuery(text) for text, statements in zip(questions, primary, strict=True)
        ]
        return [
            _retrieve_fallback(query, terms, context) if query else statements
            for statements, query, terms in zip(primary, fallbacks, self._mine_terms(fallbacks), strict=True)
        ]

    def _retrieve_primary(
        self, question: str, query: ParsedQuery, mined_terms: str, context: RetrievalContext
    ) -> list[ContextStatement]:
        def retrieve_statements() -> list[ContextStatement]:
            return _convert_evidence(query, answer.retrieve_evidence(query, mined_terms, context, with_cases=True))

        if query.describes_symptoms:
            return retrieve_statements()
        # A subject search doesn't depend on the language model, so the rows of a table share its result.
        namespace = ("subject", self._search_identity, self.use_cases)
        statements = self.candidate.results.get_or_compute(retrieve_statements, question, namespace=namespace)
        return [ContextStatement(**statement) for statement in statements]

    def _mine_terms(self, queries: Sequence[ParsedQuery | None]) -> list[str]:
        """Return the mined terms for each of `queries`: "" for None, or if `use_mining` is off."""
        prompts = [build_mining_prompt(query.text) if query and self.use_mining else None for query in queries]
        return [" ".join(sentences) for sentences in self._generate_sentences(prompts, answer.MAX_MINING_TOKENS)]

    def _generate_sentences(self, prompts: Sequence[str | None], max_tokens: int) -> list[list[str]]:
        """Return the sentences of each prompt's completion: none for None, or for a prompt that is too long."""
        conversations = [(prompt,) for prompt in prompts if prompt]
        replies = iter(self.candidate.generate_replies(conversations, max_tokens) if conversations else ())
        return [split_sentences(next(replies) or "") if prompt else [] for prompt in prompts]

    def _map_questions(
        self,
        kind: Literal["evidence", "answer"],
        process_batch: Callable[[list[str], RetrievalContext], Iterable[object]],
        questions: Sequence[str],
        label: str,
    ) -> list[Any]:
        # Retrieval without mining doesn't depend on the language model.
        model_identity = self.candidate.cache_identity if self.use_mining or kind == "answer" else None
        return self.candidate.results.map_items(
            lambda batch: process_batch([text[:MAX_QUESTION_CHARACTERS] for text in batch], self._load_context()),
            questions,
            namespace=(kind, model_identity, (*self._search_identity, self.use_mining, self.use_cases)),
            label=f"{self.candidate.name}: {label}",
            batch_size=_BATCH_SIZE,
        )

    @cached_property
    def _search_identity(self) -> tuple[str, str]:
        return self.corpora.cache_key, compute_digest(encode_adapter(self.retriever))

    def _load_context(self) -> RetrievalContext:
        context = replace(self.corpora.load(), retriever=self.retriever)
        if self.use_cases:
            return context
        return replace(context, cases=replace(context.cases, load_passages=lambda _: []))


def _compose_answer(
    query: ParsedQuery, evidence: answer.RetrievedEvidence, draft: Sequence[str], context: RetrievalContext
) -> GeneratedAnswer:
    events = answer.compose_answer(query, evidence, draft, context, CitationBuilder(lambda case_id: None))
    text = ""
    try:
        while True:
            text += next(events).text
    except StopIteration as stop:
        outcome = stop.value
    return GeneratedAnswer(
        text=_CITATION_MARKER.sub("", text),
        contexts=[statement.text for statement in _convert_evidence(query, evidence)],
        abstained=outcome == "abstained",
    )


def _retrieve_fallback(query: ParsedQuery, mined_terms: str, context: RetrievalContext) -> list[ContextStatement]:
    search_result = search_conditions(query.text, mined_terms, context, with_cases=True)
    return _convert_statements(select_for_subject(query, search_result, context))


def _convert_evidence(query: ParsedQuery, evidence: answer.RetrievedEvidence) -> list[ContextStatement]:
    """For a description of symptoms, prefix each statement with its condition's name, as the answer does."""
    if not query.describes_symptoms:
        return _convert_statements(evidence.statements)
    return _convert_statements(
        replace(statement, text=f"{statement.passage.title.partition(': ')[0]}: {statement.text}".lstrip(": "))
        for statement in evidence.statements
    )


def _convert_statements(statements: Iterable[Statement]) -> list[ContextStatement]:
    return [
        ContextStatement(
            text=statement.text, document_id=statement.passage.document_id, is_case=statement.passage.kind == "case"
        )
        for statement in statements
    ]
