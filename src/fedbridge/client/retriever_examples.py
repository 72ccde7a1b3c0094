"""The retriever's training examples: a case's question, passages on its answer's subject, and hard negatives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fedbridge.answering import prompts
from fedbridge.answering.context import RetrievalContext
from fedbridge.federation.adapters import SUBJECT_LAYER, SYMPTOMS_LAYER
from fedbridge.records import Case
from fedbridge.retrieval.embedding import Vector
from fedbridge.retrieval.passage import Passage
from fedbridge.text.chunking import PASSAGE_CHARACTERS
from fedbridge.text.subjects import get_subject_stems
from fedbridge.text.tokenization import tokenize_stems
from fedbridge.training.job import Example, RetrieverExample

_MAX_CASES = 256  # The adapter is small, and more cases don't improve it.
_ANSWER_NEIGHBOUR_COUNT = 8
_QUESTION_NEIGHBOUR_COUNT = 24
_MAX_POSITIVES = 3
_ANSWER_PREFIX_CHARACTERS = 300
_PROMPT_PART_CHARACTERS = 240
_TARGET_CHARACTERS = 160


@dataclass(frozen=True)
class ContrastiveExample:
    """One question's vector and its labelled passages, for the retriever's layer `layer`."""

    layer: str
    question: Vector
    positives: dict[Passage, Example]
    """Each with a prompt that includes it, and the start of the clinician's answer."""
    negatives: list[Passage]


def build_retriever_examples(
    cases: Sequence[Case], context: RetrievalContext
) -> tuple[list[RetrieverExample], NDArray[np.float32]]:
    """Return the trainer's examples for `cases`, and the matrix of vectors whose rows they refer to.

    The matrix has a row for each question, and after those a row for each distinct passage.
    """
    contrastive_examples = list(iter_contrastive_examples(cases, context))
    passage_rows: dict[Passage, int] = {}

    def assign_row(passage: Passage) -> int:
        return passage_rows.setdefault(passage, len(contrastive_examples) + len(passage_rows))

    examples = [
        RetrieverExample(
            layer=example.layer,
            query=question_row,
            positives={assign_row(passage): target for passage, target in example.positives.items()},
            negatives=[assign_row(passage) for passage in example.negatives],
        )
        for question_row, example in enumerate(contrastive_examples)
    ]
    vectors = [example.question for example in contrastive_examples] + [passage.vector for passage in passage_rows]
    return examples, np.array(vectors, np.float32).reshape(-1, context.encoder.dimensions)


def iter_contrastive_examples(cases: Sequence[Case], context: RetrievalContext) -> Iterator[ContrastiveExample]:
    """Label the passages nearest to each of `cases`. A passage is positive if the case mentions its title's subject.

    A case with no positive or no negative yields nothing.
    """
    cases = cases[:_MAX_CASES]
    queries = [
        context.query_parser.parse_query(case.question[:PASSAGE_CHARACTERS], "", context.vocabulary) for case in cases
    ]
    question_vectors = context.encoder.embed_texts([query.text for query in queries])
    answer_vectors = context.encoder.embed_texts([case.answer[: 2 * _ANSWER_PREFIX_CHARACTERS] for case in cases])
    for case, query, question_vector, answer_vector in zip(
        cases, queries, question_vectors, answer_vectors, strict=True
    ):
        neighbours = [
            *context.knowledge.search_dense(answer_vector, _ANSWER_NEIGHBOUR_COUNT),
            *context.knowledge.search_dense(question_vector, _QUESTION_NEIGHBOUR_COUNT),
        ]
        if query.describes_symptoms:  # The question mentions symptoms, not the condition, so only the answer counts.
            layer, label_text = SYMPTOMS_LAYER, case.answer[:PASSAGE_CHARACTERS]
        else:
            layer, label_text = SUBJECT_LAYER, f"{query.text} {case.answer[:_ANSWER_PREFIX_CHARACTERS]}"
        positives, negatives = _split_passages(neighbours, label_text)
        if positives and negatives:
            targets = {passage: _build_target(query.text, passage, case) for passage in positives[:_MAX_POSITIVES]}
            yield ContrastiveExample(layer, question_vector, targets, negatives)


def _split_passages(passages: Sequence[Passage], text: str) -> tuple[list[Passage], list[Passage]]:
    """Return the `passages` on the most specific subjects that `text` mentions, and those on subjects it doesn't."""
    subjects = {passage: get_subject_stems(passage.title) for passage in passages}
    text_stems = set(tokenize_stems(text))
    mentioned = {subject for subject in subjects.values() if subject and subject <= text_stems}
    most_specific = {subject for subject in mentioned if not any(subject < other for other in mentioned)}
    positives = [passage for passage, subject in subjects.items() if subject in most_specific]
    negatives = [passage for passage, subject in subjects.items() if subject not in mentioned]
    return positives, negatives


def _build_target(question: str, passage: Passage, case: Case) -> Example:
    source_text = f"{passage.title}: {passage.text[:_PROMPT_PART_CHARACTERS]}"
    prompt = prompts.build_answer_prompt(question[:_PROMPT_PART_CHARACTERS], [source_text])
    return Example(prompt=prompt, answer=case.answer[:_TARGET_CHARACTERS])
