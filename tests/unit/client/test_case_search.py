import pytest

from fedbridge.client.case_search import search_cases
from fedbridge.client.case_store import CaseStore
from fedbridge.protocol.node_admin import CaseSearchRequest
from fedbridge.records import Case


@pytest.fixture
def case_store(tmp_path):
    store = CaseStore(tmp_path, b"secret", None)
    store.add_cases(
        [
            Case(id="a", patient_id="0042", question="Is 50% normal?", answer="It is Borderline."),
            Case(id="b", patient_id="0042", text="A normal scan."),
            Case(id="c", patient_id="7", text="It's a borderline_case."),
            Case(id="d", patient_id="8", text="Took 42 units."),
        ]
    )
    return store


@pytest.mark.parametrize(
    ("text", "expected_ids"),
    [
        ("", "abcd"),
        ("BORDERLINE normal", "a"),
        ("42", "ab"),
        ("c", "c"),
        ("%", "a"),
        ("_", "c"),
        ("'", "c"),
        ("' OR 1 --", ""),
    ],
)
def test_search_matches_literal_words_or_a_record_number(case_store, text, expected_ids):
    page = search_cases(case_store, CaseSearchRequest(text=text))

    assert ["abcd"[case.number - 1] for case in page.entries] == list(expected_ids)
    assert page.total == len(expected_ids)


def test_search_matches_the_displayed_prefix_of_a_record_id(case_store):
    record_id = case_store.list_cases(0, 9)[1].id

    page = search_cases(case_store, CaseSearchRequest(text=record_id[:12]))

    assert [case.id for case in page.entries] == [record_id]


def test_search_reports_whether_a_number_matched_a_patient_or_only_text(case_store):
    def search_numbers(**fields):
        page = search_cases(case_store, CaseSearchRequest(**fields))
        return page.matched_by, [case.number for case in page.entries]

    assert search_numbers(text="42") == ("patient", [1, 2])
    assert search_numbers(text="42", words_only=True) == ("words", [4])
    assert search_numbers(text="50") == ("words", [1])
