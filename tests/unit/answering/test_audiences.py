import pytest
from support.search_indexes import ScriptedModel, ask_question

from fedbridge.answering.answer import NO_DIAGNOSIS_WARNING

QUESTION = "Is ibuprofen safe to take?"
SYMPTOMS = "Since Monday my big toe has been red, swollen and so painful that I can't walk. What could it be?"


@pytest.mark.parametrize(("audience", "sees_cases"), [("public", False), ("clinician", True)])
def test_case_text_reaches_only_a_clinician(context, audience, sees_cases):
    text, result = ask_question(
        context, QUESTION, model := ScriptedModel("Mr Quill was told to stop ibuprofen."), audience
    )

    assert any("Quill" in prompt for prompt in model.prompts) == sees_cases
    assert ("In a similar case: Mr Quill" in text) == sees_cases
    assert ("Quill" in result.model_dump_json()) == sees_cases


def test_a_cases_dose_is_never_offered(context):
    text, _ = ask_question(context, QUESTION, model := ScriptedModel("Take 400 mg twice a day."), "clinician")

    assert "In a similar case" in text
    assert "400" not in text + model.prompts[0]


@pytest.mark.parametrize(("audience", "outcome"), [("public", "abstained"), ("clinician", "quoted")])
def test_what_only_cases_cover_is_answered_only_at_the_hospital(context, audience, outcome):
    assert ask_question(context, "What is Fabry disease?", audience=audience)[1].outcome == outcome


def test_symptoms_get_conditions_to_discuss_and_no_diagnosis(context):
    text, result = ask_question(context, SYMPTOMS, ScriptedModel("You have gout."))

    assert text.startswith(f"{NO_DIAGNOSIS_WARNING}\n\n- Gout: \u201c")
    assert "You have" not in text
    assert len(result.citations) > 1


def test_a_clinicians_history_is_read_as_symptoms_in_any_wording(context):
    history = "A 24-year-old woman has dysuria and suprapubic pain, which is new. She denies cough and wheeze."

    text, result = ask_question(context, history)

    assert text.startswith(NO_DIAGNOSIS_WARNING)
    assert result.retrieved[0] == "urinary-tract-infection"


def test_wrongly_mined_terms_cannot_retrieve_their_own_support(context):
    assert "acne" not in ask_question(context, SYMPTOMS, ScriptedModel("acne, pimples, blackheads"))[1].retrieved[:3]
