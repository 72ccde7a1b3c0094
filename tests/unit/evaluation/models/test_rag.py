import re
from dataclasses import replace
from types import SimpleNamespace

import pytest

from fedbridge.answering.answer import answer_question
from fedbridge.evaluation.datasets.catalog import RecordSet
from fedbridge.evaluation.models.candidates import CandidateModel
from fedbridge.evaluation.models.rag import RagModel
from fedbridge.evaluation.training_runs import CohortSpec
from fedbridge.federation.presets import DEFAULT_PRESET
from fedbridge.protocol.answers import QuestionRequest
from fedbridge.records import Case, Document
from fedbridge.simulation.partition import Hospital

SYMPTOMS = "My wife has a fever, a cough and a rash. What could it be?"
GOUT = "Gout is a painful arthritis of the big toe."
DOCUMENTS = [
    Document(id="measles", title="Measles", text="Measles begins with a fever, a cough and then a rash."),
    Document(id="gout", title="Gout", text=GOUT),
]
CASES = [Case(question=SYMPTOMS, answer="A fever with a cough and a rash is often a virus.")]


def get_scripted_reply(prompt):
    return GOUT if "Sources:" in prompt else "Measles"


@pytest.fixture
def batch_sizes(monkeypatch):
    """Replace generation with `get_scripted_reply`, and record the size of each batch."""
    sizes = []

    def generate_replies(self, conversations, max_tokens):
        sizes.append(len(conversations))
        return [get_scripted_reply(prompt) for (prompt,) in conversations]

    monkeypatch.setattr(CandidateModel, "generate_replies", generate_replies)
    return sizes


@pytest.fixture
def rag_model(tiny_llama, create_context):
    context = create_context()
    spec = CohortSpec(DEFAULT_PRESET, [Hospital("north", None, 4, CASES)], RecordSet(DOCUMENTS, "digest"))
    candidate = context.models.create_candidate("tiny", str(tiny_llama))
    return RagModel(candidate, context.training.get_retrieval_context(spec), retriever={})


def test_each_ablation_disables_only_its_own_component(rag_model, batch_sizes):
    def run_retrieval(**ablation):
        batch_sizes.clear()
        (statements,) = replace(rag_model, **ablation).retrieve_statements([SYMPTOMS], "")
        return [statement.is_case for statement in statements], sum(batch_sizes)

    assert run_retrieval() == ([False, True], 1)
    assert run_retrieval(use_mining=False) == ([False, True], 0)
    assert run_retrieval(use_cases=False) == ([False], 1)


def test_batched_answers_match_the_streaming_pipeline(rag_model, batch_sizes):
    questions = ["What is gout?", SYMPTOMS, "What is lupus?", "What is measles?"]
    model = SimpleNamespace(release="0" * 64, generate_sentences=lambda prompt, *_: [get_scripted_reply(prompt)])

    answers = rag_model.answer_questions(questions, "")

    assert batch_sizes == [1, 2]  # One mining prompt, and then two drafts.
    assert [answer.abstained for answer in answers] == [False, False, True, False]
    for question, answer in zip(questions, answers, strict=True):
        *events, _ = answer_question(QuestionRequest(text=question), [].append, model, rag_model.corpora.load())
        assert answer.text == re.sub(r" \[\d+\]", "", "".join(event.text for event in events))
