"""The generator's training examples, in the prompts that serving uses: consultations, mining and grounded answers."""

import itertools
import random
from collections.abc import Callable, Sequence

from fedbridge.answering import evidence, prompts
from fedbridge.answering.context import RetrievalContext
from fedbridge.answering.evidence import Statement
from fedbridge.answering.verifier import verify_sentence
from fedbridge.records import Case
from fedbridge.retrieval.embedding import Vector
from fedbridge.text.chunking import PASSAGE_CHARACTERS
from fedbridge.text.sentences import split_sentences
from fedbridge.text.subjects import extract_title_subject, get_subject_stems
from fedbridge.text.tokenization import tokenize_stems

type PromptAndAnswer = tuple[str, str]
type _ExampleBuilder = Callable[[Case, Vector, RetrievalContext, random.Random], PromptAndAnswer | None]

_MAX_SIMILAR_CASE_CHARACTERS = 300
_MAX_SOURCE_CHARACTERS = 600
_ABSTENTION_RATE = 0.1
_DISTRACTOR_RATE = 0.5


def build_examples(
    cases: Sequence[Case], context: RetrievalContext | None, is_training_patient: Callable[[str], bool], seed: int
) -> list[PromptAndAnswer]:
    """Return one example for each of `cases`, cycling through the task types.

    Args:
        cases: Consultations, with pseudonyms as `patient_id`.
        context: What to search. Without it, or where a task doesn't fit a case, the example is a plain consultation.
        is_training_patient: False for the pseudonym of a held-out patient, whose cases no prompt may include.
        seed: Decides the abstentions and the distractors.
    """
    if not context:
        return [_build_consultation(case) for case in cases]

    def build_with_similar_case(case: Case, vector: Vector, *_: object) -> PromptAndAnswer | None:
        neighbours = (
            passage
            for passage in context.cases.search_dense(vector, 10)
            if passage.patient != case.patient_id and is_training_patient(passage.patient)
        )
        statements = evidence.extract_statements(list(itertools.islice(neighbours, 1)))
        texts = [statement.text for statement in statements if len(statement.text) <= _MAX_SIMILAR_CASE_CHARACTERS]
        # A similar case that only repeats the answer would train the model to quote cases.
        if not texts or texts[0] in case.answer:
            return None
        return prompts.build_answer_prompt(case.question, cases=texts[:1]), case.answer

    builders: list[_ExampleBuilder] = [
        *(_build_consultation, _build_grounded_example, _build_consultation, _build_mining_example),
        *(_build_consultation, _build_grounded_example, _build_consultation, build_with_similar_case),
    ]
    rng = random.Random(seed)
    vectors = context.encoder.embed_texts([case.question[:PASSAGE_CHARACTERS] for case in cases])
    return [
        build_example(case, vector, context, rng) or _build_consultation(case)
        for case, vector, build_example in zip(cases, vectors, itertools.cycle(builders))
    ]


def _build_consultation(case: Case, *_: object) -> PromptAndAnswer:
    return prompts.build_answer_prompt(case.question), case.answer


def _build_mining_example(
    case: Case, vector: Vector, context: RetrievalContext, _: random.Random
) -> PromptAndAnswer | None:
    """Map the question to the knowledge base's subjects that the clinician's answer mentions."""
    answer = case.answer[:PASSAGE_CHARACTERS]
    answer_stems = set(tokenize_stems(answer))
    titles = [passage.title for passage in context.knowledge.search_hybrid(answer, vector, 20)]
    subjects = {get_subject_stems(title): extract_title_subject(title) for title in titles}
    mentioned = [subject for stems, subject in subjects.items() if subject and stems <= answer_stems]
    return (prompts.build_mining_prompt(case.question), ", ".join(mentioned[:4])) if mentioned else None


def _build_grounded_example(
    case: Case, vector: Vector, context: RetrievalContext, rng: random.Random
) -> PromptAndAnswer | None:
    """Map a question and its sources, perhaps with a distractor, to the sentences that answer it or an abstention."""
    passages = context.knowledge.search_hybrid(case.question, vector, 30)
    if not (sources := _truncate_statements(evidence.extract_statements(passages[:1]))):
        return None
    subject_stems = get_subject_stems(passages[0].title)
    unrelated = [passage for passage in passages if not subject_stems & get_subject_stems(passage.title)]
    distractors = [statement.text for statement in _truncate_statements(evidence.extract_statements(unrelated[-1:]))]
    if distractors and rng.random() < _ABSTENTION_RATE:
        return prompts.build_answer_prompt(case.question, distractors), prompts.NO_ANSWER

    # The target is the clinician's sentences that the sources entail. Few are, so the fallback is the sources' text.
    results = (verify_sentence(sentence, sources, context.entailment) for sentence in split_sentences(case.answer))
    entailed = list(dict.fromkeys(result[1] for result in results if result))
    is_relevant = bool(entailed) or subject_stems <= set(tokenize_stems(case.question))
    question = case.question if is_relevant else f"Tell me about {extract_title_subject(passages[0].title) or 'this'}."
    source_texts = [source.text for source in sources]
    answer = " ".join(entailed or source_texts)
    if distractors and rng.random() < _DISTRACTOR_RATE:
        source_texts.insert(rng.randint(0, len(source_texts)), distractors[0])
    return prompts.build_answer_prompt(question, source_texts), answer


def _truncate_statements(statements: list[Statement]) -> list[Statement]:
    """Return up to the first three `statements`, as many as fit `_MAX_SOURCE_CHARACTERS`."""
    totals = itertools.accumulate(len(statement.text) for statement in statements[:3])
    return [statement for statement, total in zip(statements, totals, strict=False) if total <= _MAX_SOURCE_CHARACTERS]
