import pytest

from fedbridge.answering.evidence import extract_statements
from fedbridge.retrieval.passage import Passage
from fedbridge.text.chunking import split_passages

FILLER = "Water is a clear liquid. "


def list_quotable_statements(text):
    return [
        statement.text
        for statement in extract_statements(
            [Passage("knowledge", "id", "", part, None) for part in split_passages(text)]
        )
    ]


@pytest.mark.parametrize(
    "statement",
    [
        "Aspirin helps most people. However, it can harm children.",
        "A few have a mild form. In these people, no treatment is needed.",
        "Do not:\n\n- Drive a car.\n- Drink any alcohol.",
    ],
)
def test_no_passage_ends_inside_a_statement(statement):
    for filler_count in range(36, 42):
        assert " ".join(statement.split()) in list_quotable_statements(f"{FILLER * filler_count}{statement} {FILLER}")


def test_long_list_is_quotable_only_with_its_introduction():
    (quote,) = list_quotable_statements(
        "Never take it with:\n" + "".join(f"- Medicine number {n}.\n" for n in range(200))
    )

    assert quote.startswith("Never take it with: - Medicine number 0.")


def test_oversized_sentence_is_indexed_but_not_quotable():
    text = (
        f"{FILLER}Give the drug with {'food and drink, ' * 200}unless the patient is a child. Rest helps sick people."
    )

    assert "unless the patient" in "".join(split_passages(text))
    assert list_quotable_statements(text) == [FILLER.strip(), "Rest helps sick people."]
