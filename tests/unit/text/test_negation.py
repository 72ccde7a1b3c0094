import pytest

from fedbridge.text import negation


@pytest.mark.parametrize(
    ("rule", "text", "expected"),
    [
        (negation.SYMPTOM_NEGATION, "Cough. Denies fever,\nchills but has pain", "Cough. but has pain"),
        (negation.SYMPTOM_NEGATION, "It doesn't itch; it burns", "It ; it burns"),
        (negation.PATIENT_CONTEXT_NEGATION, f"no {'x' * 79}pregnant", "pregnant"),
        (negation.EMBEDDING_NEGATION, "No fever, he has no pulse", ", he has no pulse"),
        (negation.ASIDE_NEGATION, "No fever, what is gout with no pain?", " what is gout with no pain?"),
    ],
)
def test_scope_is_removed_from_cue_to_terminator(rule, text, expected):
    assert negation.remove_negated_spans(text, rule) == expected


def test_tokens_are_marked_between_cue_and_terminator():
    tokens = ["no", "chest", "pain", "but", "dizzy"]

    assert negation.mark_negated_tokens(tokens) == ["no", "_chest", "_pain", "but", "dizzy"]
