from fedbridge.text.sentences import MESSAGE_BOUNDARY, PUNCTUATION_BOUNDARY, split_sentences


def test_sentences_do_not_end_at_abbreviations_decimals_or_wrapped_lines():
    text = "Dr. Lee gave 2.5 mg, e.g. At night, and said\nNot to drive. Rest well!\n\nCall us"

    assert split_sentences(text) == [
        "Dr. Lee gave 2.5 mg, e.g. At night, and said Not to drive.",
        "Rest well!",
        "Call us",
    ]


def test_message_sentences_may_start_in_lower_case_or_without_a_space():
    text = "he fell. it hurts.Call me\n- no fever"

    assert split_sentences(text, MESSAGE_BOUNDARY) == ["he fell.", "it hurts.", "Call me", "- no fever"]


def test_whitespace_is_retained_unless_collapsed():
    text = " what is  gout?\n\nthanks"

    assert split_sentences(text, PUNCTUATION_BOUNDARY) == ["what is gout?", "thanks"]
    assert split_sentences(text, PUNCTUATION_BOUNDARY, collapse_whitespace=False) == [" what is  gout?", "thanks"]
