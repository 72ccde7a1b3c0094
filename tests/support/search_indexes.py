"""A hospital's search indexes, filled without a network, and a fake model with scripted output."""

from fedbridge.answering.answer import answer_question
from fedbridge.client.search_indexes import SearchIndexes
from fedbridge.knowledge.knowledge_base import KnowledgeBase
from fedbridge.models.hub import DEFAULT_ENCODER
from fedbridge.protocol.answers import QuestionRequest
from fedbridge.text.sentences import split_sentences


class ScriptedModel:
    """Generates `script` for every prompt, and records the prompts."""

    release = "0" * 64

    def __init__(self, script=""):
        self._script, self.prompts = script, []

    def generate_sentences(self, prompt, max_tokens, usage):
        self.prompts.append(prompt)
        yield from split_sentences(self._script)


def create_knowledge_base(directory, *documents):
    knowledge = KnowledgeBase(directory, DEFAULT_ENCODER)
    knowledge.add_documents(documents)
    return knowledge


def create_indexes(home, cases):
    return SearchIndexes(home, "general", cases)


def sync_indexes(indexes, knowledge):
    """Mirror and index `knowledge`, and return `indexes`."""
    indexes.sync_mirror(knowledge.list_changes, knowledge.version.stamp)
    indexes.update_indexes()
    return indexes


def ask_question(context, question, model=None, audience="public", earlier=""):
    """Return the answer's text and its result event."""
    on_case_access = [].append if audience == "clinician" else None
    request = QuestionRequest(text=question, earlier=earlier)
    *sentences, result = answer_question(request, on_case_access, model or ScriptedModel(), context)
    return "".join(sentence.text for sentence in sentences), result
