from fedbridge.evaluation.datasets.leakage import find_leaked_indices

HISTORY = "A man of 40 comes in with two days of fever, a dry cough, aching joints and a new rash on both shins."
CLOSING_LINE = "Which of the following is the most likely diagnosis in this patient?"
QUESTIONS = [f"{HISTORY} {CLOSING_LINE}", "What is gout?", "The pleura"]


def test_shared_phrase_is_not_a_leak():
    texts = [f"A girl limps. {CLOSING_LINE}", "Ask what is gout and why.", "The pleura is thin."]

    assert find_leaked_indices(QUESTIONS, texts) == set()


def test_leak_is_detected_with_a_changed_word_or_as_a_whole_sentence():
    texts = [QUESTIONS[0].replace("man", "woman"), "Gout\nWhat is gout? It hurts."]

    assert find_leaked_indices(QUESTIONS, texts) == {0, 1}
