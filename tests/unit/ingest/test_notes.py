import pytest

from fedbridge.ingest.notes import UntrainableReason, extract_consultation, find_untrainable_reason
from fedbridge.records import Case


@pytest.mark.parametrize(
    "note",
    [
        "CHIEF COMPLAINT\n\nCough since [DATE].\n\nPHYSICAL EXAM\n\nClear.\n\nASSESSMENT AND PLAN\n\nRest, [NAME].",
        "# Chief Complaint\nCough since [DATE].\n# Diet\nVegan.\n# Assessment and Plan\n\n## Plan\nRest, [NAME].",
        "HPI: Cough since [DATE].\r\nExam: Clear.\r\nA/P: Rest, [NAME].\r\nElectronically signed by [NAME]",
        "S: Cough since [DATE].\nO: Clear.\nP: Rest, [NAME].",
        "SUBJECTIVE:, Cough since [DATE].,OBJECTIVE:, Clear.,PLAN:, Rest, [NAME].",
        "**History of present illness:** Cough since [DATE].\n\n**Impression**\nRest, [NAME].",
        "1. Reason for visit - Cough since [DATE].\n2. Plan - Rest, [NAME].",
        "# Follow-up\n\nSeen on [DATE]\n\nHPI: Cough since [DATE].\n\nPlan: Rest, [NAME].",
        "# Clinic note\n\nHPI: Cough since [DATE].\n\nPlan: Rest, [NAME].",
    ],
    ids=["capitals", "markdown", "labels", "soap", "one line", "bold", "numbered", "titled like a section", "titled"],
)
def test_history_is_the_question_and_plan_is_the_answer(note):
    assert extract_consultation(note) == ("Cough since [DATE].", "Rest, [NAME].")


@pytest.mark.parametrize(
    "body", ["## Findings\nClear.\n## Impression\nNormal.", "FINDINGS: Clear.\nIMPRESSION: Normal."]
)
def test_title_does_not_make_a_reports_sections_its_subheadings(body):
    assert extract_consultation(f"# Chest X-ray report\n\n{body}") == ("Clear.", "Normal.")


def test_subheadings_stay_inside_their_section():
    note = "HPI\nCough.\nRESULTS\nImpression: clear lungs.\nPLAN\nASTHMA\nMedications: salbutamol.\nALLERGIES\nNone."

    assert extract_consultation(note) == ("Cough.", "ASTHMA\nMedications: salbutamol.")


def test_narrative_before_the_first_heading_is_the_question():
    assert extract_consultation("She has had a cough for days.\nPlan: Rest.") == (
        "She has had a cough for days.",
        "Rest.",
    )


@pytest.mark.parametrize(("doctor", "patient"), [("Doctor:", "Patient:"), ("[doctor]", "[patient]")])
def test_transcript_yields_patient_history_and_clinician_advice(doctor, patient):
    transcript = f"""{doctor} What brings you in?
        {patient} I have had a cough for days.
        {doctor} I recommend rest. Is that all right?
        {patient} Yes, that is all right.
        {doctor} Come back in a week."""

    assert extract_consultation(transcript) == (
        "I have had a cough for days.",
        "I recommend rest. Come back in a week.",
    )


@pytest.mark.parametrize(
    "note",
    [
        "",
        "HPI: Cough.\nExam: Clear.",
        "Name: [NAME]\nPlan: Rest.",
        "HPI: Cough.\n# Assessment and Plan\n\n## Plan\n",
        "HPI: Cough.\nPlan: [DATE]",
        "We plan to see her about the cough. The history is long.",
        "Doctor: Do you smoke?\nPatient: I have never smoked at all.\nDoctor: Good, thank you very much.",
    ],
)
def test_note_without_question_or_answer_yields_no_example(note):
    assert extract_consultation(note) is None


@pytest.mark.parametrize(
    "heading",
    ["MANAGEMENT", "ADVICE", "PLAN/TREATMENT", "TREATMENT RECOMMENDATIONS", "Suggested management", "Advice to GP"],
)
def test_any_combination_of_plan_terms_heads_the_answer(heading):
    assert extract_consultation(f"History: Cough.\n{heading}: Rest.") == ("Cough.", "Rest.")


@pytest.mark.parametrize("label", ["Previous treatment", "Treatment", "Treatment to date"])
def test_treatment_within_the_history_is_not_the_answer(label):
    history = f"Cough.\n{label}: honey."

    assert extract_consultation(f"HISTORY\n{history}\nPLAN\nRest.") == (history, "Rest.")


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("HPI: Cough.\nPlan: Rest.", None),
        ("HPI: Cough.", UntrainableReason.NO_ANSWER),
        ("Plan: Rest.", UntrainableReason.NO_QUESTION),
        ("Exam: Clear.", UntrainableReason.NO_SECTIONS),
    ],
)
def test_untrainable_note_has_a_reason(note, expected):
    assert find_untrainable_reason(Case(text=note)) is expected
