import pytest
from support.search_indexes import ask_question

from fedbridge.answering.answer import ABSTENTION, ENGLISH_ONLY, INEXACT_MATCH_WARNING
from fedbridge.web.chat.request import ChatRequest


@pytest.mark.parametrize(
    ("question", "document"),
    [
        ("How is asthma treated?", "asthma"),
        ("gout", "gout"),
        ("WHAT ARE THE SYMPTOMS OF LEUKAEMIA", "leukemia"),
        ("whats the treatmnt for osteoporsis", "osteoporosis"),
        (
            "Hi! We just got back from Spain and my aunt was on about this. What causes migraines? Thanks, Jo",
            "migraine",
        ),
        ("My dad was diagnosed with Parkinsons and is tired and stiff. What are the treatments?", "parkinsons-disease"),
        ("We repainted the kitchen in April. " * 200 + "What is shingles?", "shingles"),
        ("What is hypertension?", "high-blood-pressure"),
        ("I have no chest pain, what is angina?", "angina"),
        ("how do i know if i have the flu", "influenza"),
        ("Is epilepsey inherited?", "epilepsy"),
        ("What causes scurvy?", "leaflet"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_question_as_people_write_it_finds_its_document(context, question, document):
    assert ask_question(context, question)[1].citations[0].document_id == document


@pytest.mark.parametrize(
    "question",
    [
        "What are the symptoms of thyroid cancer?",
        "How is osteopetrosis treated?",
        "What is juvenile rheumatoid arthritis?",
        "What is type 3 diabetes?",
        "Is naproxen safe in pregnancy?",
        "I am pregnant. Can I take naproxen?",
        "Hello, hope you are well. How is ameloblastoma treted? Many thanks!",
        "Who won the football league?",
        "hello",
        "???",
    ],
)
def test_what_the_sources_lack_is_not_answered_from_a_neighbour(context, question):
    text, result = ask_question(context, question)

    assert (text, result.outcome, result.citations) == (ABSTENTION, "abstained", [])


def test_a_corrected_subject_is_disclosed(context):
    assert ask_question(context, "What is astma?")[0].endswith("I read \u201castma\u201d as \u201casthma\u201d.")


@pytest.mark.parametrize("question", ["What are the symptoms of diabetes?", "How is cancer treated?"])
def test_an_answer_about_one_kind_of_the_subject_has_a_warning(context, question):
    assert ask_question(context, question)[0].startswith(INEXACT_MATCH_WARNING)


@pytest.mark.parametrize(
    "question",
    ["¿Cuáles son los síntomas del asma?", "Was ist Asthma?", "Quels sont les signes du cancer ?", "什么是哮喘"],
)
def test_another_language_gets_the_english_only_notice(context, question):
    assert ask_question(context, question)[0] == ENGLISH_ONLY


@pytest.mark.parametrize(
    ("turns", "document"),
    [
        (["What is gout?", "How is it treated?"], "gout"),
        (["What is gout?", "What are the symptoms?", "And the treatment?"], "gout"),
        (["What is gout?", "What is asthma, and is it serious?"], "asthma"),
        (["What is gout?", "Is it safe to take ibuprofen?"], "ibuprofen"),
    ],
)
def test_a_follow_up_keeps_its_subject_and_a_new_question_does_not(context, turns, document):
    messages = [
        {"role": role, "content": text} for turn in turns for role, text in (("assistant", "Acne."), ("user", turn))
    ]
    question = ChatRequest(messages=messages).parse_question()

    assert ask_question(context, question.text, earlier=question.earlier)[1].citations[0].document_id == document
