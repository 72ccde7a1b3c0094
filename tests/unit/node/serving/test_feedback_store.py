import pytest

from fedbridge.client.case_store import CaseStore
from fedbridge.node.serving.feedback_store import FeedbackStore
from fedbridge.privacy.deidentify import Deidentifier
from fedbridge.protocol.node_admin import AnswerFeedback
from fedbridge.records import Case

SCAN = Case(id="scan", patient_id="0042", text="A normal scan.")
NOTE = Case(id="note", patient_id="7", text="It's a borderline case.")


@pytest.fixture(scope="module")
def deidentifier():
    return Deidentifier()


@pytest.fixture
def case_store(tmp_path):
    store = CaseStore(tmp_path, b"secret", None)
    store.add_cases([SCAN, NOTE])
    return store


@pytest.fixture
def feedback(tmp_path, case_store, deidentifier):
    return FeedbackStore(tmp_path, case_store, deidentifier)


def create_feedback(case_store, answer, *cited_cases):
    record_ids = [
        stored.id for stored in case_store.list_cases(0, 9) if stored.note in {case.text for case in cited_cases}
    ]
    return AnswerFeedback(question="Why?", comment="Wrong.", answer=answer, cases=record_ids)


def find_files_containing(directory, content):
    return [path for path in directory.iterdir() if content in path.read_bytes()]


def test_erasing_a_cited_case_deletes_the_report_from_disk(tmp_path, case_store, feedback):
    feedback.add_report("dr", create_feedback(case_store, "a vorpal scan", SCAN))
    feedback.add_report("dr", create_feedback(case_store, "another", NOTE))
    feedback.add_report("dr", create_feedback(case_store, "no case"))

    case_store.delete_patients([case_store.derive_pseudonym(Case(patient_id="42", text="x"))])
    feedback.sync_with_cases()

    assert [report.complaint.answer for report in feedback.list_reports(99)] == ["no case", "another"]
    assert not find_files_containing(tmp_path, b"vorpal")


def test_amending_a_cited_case_clears_only_the_reports_answer(tmp_path, case_store, feedback):
    feedback.add_report("dr", create_feedback(case_store, "a vorpal scan", SCAN))

    case_store.add_cases([Case(id=SCAN.id, patient_id="42", text="Another scan.")])
    feedback.sync_with_cases()

    (report,) = feedback.list_reports(99)
    assert (report.complaint.comment, report.complaint.answer) == ("Wrong.", "")
    assert not find_files_containing(tmp_path, b"vorpal")
