import shutil

import pytest
from support.hospital_data import create_consultations
from support.search_indexes import ask_question, create_indexes, create_knowledge_base, sync_indexes

from fedbridge.client.case_store import CaseStore
from fedbridge.records import Document

GOUT = Document(id="gout", title="Gout", text="Gout is a painful arthritis of the big toe.")
ACNE = Document(id="acne", title="Acne", text="Acne is a skin condition with pimples.")


@pytest.fixture
def case_store(tmp_path):
    return CaseStore(tmp_path / "node", b"secret", None)


@pytest.fixture
def indexes(tmp_path, case_store):
    return create_indexes(tmp_path / "node", case_store)


def retrieve_document_ids(indexes, question):
    return ask_question(indexes.context, question)[1].retrieved


def retrieve_case_texts(indexes, question):
    return [case.text for case in indexes.context.cases.search_bm25(question, 10)]


def test_amended_case_replaces_the_old_one_in_the_index(tmp_path, case_store, indexes):
    case_store.add_cases(create_consultations([1]))
    sync_indexes(indexes, create_knowledge_base(tmp_path / "knowledge", GOUT))

    assert case_store.add_cases(create_consultations([1], answer="It is a sprain.")).replaced == 2
    indexes.update_indexes()
    assert retrieve_case_texts(indexes, "Why does my toe hurt?") == ["It is a sprain."] * 2


def test_profile_has_only_public_words_of_at_least_five_patients(tmp_path, case_store, indexes):
    frequent = create_consultations(range(12), "Has Mr Quill got gout?")
    case_store.add_cases(frequent + create_consultations(range(20, 24), "Is my toe painful?"))

    profile = sync_indexes(indexes, create_knowledge_base(tmp_path / "knowledge", GOUT)).profile

    assert (profile.patients, profile.words, profile.titles) == (15, {"gout": 10}, {"gout": 15})


def test_mirror_is_reset_when_the_knowledge_base_is_replaced(tmp_path, indexes):
    sync_indexes(indexes, create_knowledge_base(tmp_path / "old", GOUT))
    assert retrieve_document_ids(indexes, "What is gout?") == ["gout"]

    sync_indexes(indexes, create_knowledge_base(tmp_path / "new", ACNE))

    assert retrieve_document_ids(indexes, "What is gout?") == []
    assert retrieve_document_ids(indexes, "What is acne?") == ["acne"]


def test_vocabulary_follows_added_and_removed_documents(tmp_path, indexes):
    knowledge = create_knowledge_base(tmp_path / "knowledge", Document(id="gout", text="Gout hurts the toe."))
    sync_indexes(indexes, knowledge)

    def correct_spelling(text):
        return sync_indexes(indexes, knowledge).context.vocabulary.correct_text(text)[0]

    knowledge.add_documents([Document(id="drug", text="Febuxostat lowers urate.")])
    assert correct_spelling("febuxostt for goutt") == "febuxostat for gout"
    knowledge.remove_document("drug")
    assert correct_spelling("febuxostt for goutt") == "febuxostt for gout"


def test_missing_indexes_are_rebuilt_from_the_databases(tmp_path, case_store, indexes):
    case_store.add_cases(create_consultations([1]))
    sync_indexes(indexes, create_knowledge_base(tmp_path / "knowledge", GOUT, ACNE))
    shutil.copytree(tmp_path / "node", tmp_path / "copy", ignore=shutil.ignore_patterns("*-index"))

    rebuilt = create_indexes(tmp_path / "copy", CaseStore(tmp_path / "copy", b"secret", None))
    rebuilt.update_indexes()

    assert retrieve_document_ids(rebuilt, "What is acne?") == ["acne"]
    assert len(retrieve_case_texts(rebuilt, "Why does my toe hurt?")) == 2
