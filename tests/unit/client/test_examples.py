"""The three tasks that a hospital trains on."""

import pytest

from fedbridge.answering import prompts
from fedbridge.client import training_examples
from fedbridge.text.sentences import split_sentences


@pytest.fixture(scope="module")
def examples(context, cases):
    sampled_cases = cases.sample_training_cases(128, seed=0)
    return list(
        zip(
            sampled_cases,
            training_examples.build_examples(sampled_cases, context, cases.is_training_patient, seed=0),
            strict=True,
        )
    )


def test_a_grounded_example_keeps_to_its_sources_or_abstains(examples):
    grounded = [(prompt, answer) for _, (prompt, answer) in examples if "Sources:" in prompt]
    answered = [(prompt, answer) for prompt, answer in grounded if answer != prompts.NO_ANSWER]

    assert 16 <= len(answered) < len(grounded)
    assert all(sentence in prompt for prompt, answer in answered for sentence in split_sentences(answer))


def test_mining_examples_contain_only_the_knowledge_bases_terms(examples, context):
    mined = [answer for case, (prompt, answer) in examples if prompt == prompts.build_mining_prompt(case.question)]

    assert mined
    assert all(
        context.vocabulary.has_word(word.lower().strip(",").removesuffix("'s")) for a in mined for word in a.split()
    )


def test_a_similar_case_is_never_the_patients_own_or_a_held_out_one(examples, cases):
    shown = [(case, prompt.partition("Similar cases:\n")[2]) for case, (prompt, _) in examples if "Similar" in prompt]
    held_out = " ".join(
        example.answer for split in ("validation", "test") for example in cases.list_examples(split, 999)
    )

    assert shown
    assert not [similar for case, similar in shown if similar in case.answer or similar in held_out]
