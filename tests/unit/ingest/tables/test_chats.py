import json

import pytest

QUESTION = {"role": "user", "content": "Cough?"}


def test_reply_with_zero_weight_is_never_the_answer_and_stays_only_if_it_asks(write_file, import_path):
    messages = [
        QUESTION,
        {"role": "assistant", "weight": 0, "content": "For how many days have you had it?"},
        {"role": "user", "content": "Two."},
        {"role": "assistant", "weight": 0, "content": "Take the whole bottle of syrup at once."},
        {"role": "assistant", "weight": 1, "content": "Rest."},
    ]

    result = import_path(write_file("a.jsonl", [{"messages": messages}, {"messages": messages[:4]}]))

    assert [(case.question, case.answer, case.text) for case in result.records] == [
        ("Patient: Cough?\nDoctor: For how many days have you had it?\nPatient: Two.", "Rest.", "")
    ]
    assert "line 2: the conversation has no reply" in result.failed


@pytest.mark.parametrize(
    "row",
    [
        {"messages": [QUESTION, {"role": "assistant", "content": "<think>\nMaybe opium.\n</think>\n\nRest."}]},
        {
            "messages": [
                QUESTION,
                {"role": "gpt", "content": [{"type": "thinking", "thinking": "Hm"}, {"text": "Rest."}]},
            ]
        },
        {"question": "Cough?", "answer": "Maybe opium.</think>Rest."},
        {"instruction": "Cough?", "output": "<Thinking>Maybe opium.</Thinking><answer>Rest.</answer>"},
        {"prompt": "Cough?", "completion": "Rest.<think>Or maybe"},
    ],
)
def test_reasoning_is_removed_from_the_answer(write_file, import_path, row):
    assert [case.answer for case in import_path(write_file("a.jsonl", [row])).records] == ["Rest."]


@pytest.mark.parametrize("serialize", [list, json.dumps])
def test_alpaca_history_precedes_the_instruction_in_the_question(write_file, import_path, serialize):
    rows = [
        {"instruction": "Which drug?", "output": "None.", "history": serialize(history)}
        for history in ([["I am pregnant.", "How many weeks?"]], [])
    ]

    assert [(case.question, case.text) for case in import_path(write_file("a.jsonl", rows)).records] == [
        ("Patient: I am pregnant.\nDoctor: How many weeks?\nPatient: Which drug?", ""),
        ("Which drug?", ""),
    ]
