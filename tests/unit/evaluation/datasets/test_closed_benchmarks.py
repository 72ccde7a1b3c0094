import pytest
from support.benchmark_files import write_medmcqa, write_medqa, write_mmlu, write_pubmedqa
from support.demo_process import write_jsonl

from fedbridge.errors import InputError
from fedbridge.evaluation.datasets.closed_benchmarks import read_closed_benchmark
from fedbridge.evaluation.datasets.sources import DatasetSource

MEDQA_QUESTION = "A patient has pain near the heart. What is the next step?"
OPTIONS = "A. Rest\nB. Surgery\nC. A scan\nD. Medicine\nAnswer:"
MEDQA_PROMPT = f"Question: {MEDQA_QUESTION}\n{OPTIONS}"


def read_benchmark(name, location, shots=0):
    return read_closed_benchmark(DatasetSource(name, str(location)), shots)


def test_prompts_match_lm_evaluation_harness(tmp_path):
    few_shot_example = "What drains the heart?\nA. Blood\nB. Air\nC. None\nD. 2\nAnswer: A\n\n"

    assert read_benchmark("medqa", write_medqa(tmp_path)).questions[0].prompt == MEDQA_PROMPT
    assert read_benchmark("medmcqa", write_medmcqa(tmp_path)).questions[0].prompt == (
        f"Question: Best for the heart:\nChoices:\n{OPTIONS}"
    )
    assert read_benchmark("pubmedqa", write_pubmedqa(tmp_path)).questions[0].prompt == (
        "Abstract: We studied walking and the heart in nurses.\nWalkers had less heart damage.\n"
        "Question: Does walking protect the heart?\nAnswer:"
    )
    assert read_benchmark("mmlu", write_mmlu(tmp_path), shots=1).questions[-1].prompt == (
        f"The following are multiple choice questions (with answers) about college medicine.\n\n{few_shot_example}"
        "What, above all, feeds the kidney?\nA. Blood\nB. Air\nC. None\nD. 2\nAnswer:"
    )


def test_hub_layouts_parse_to_the_same_questions(tmp_path):
    endings = {f"ending{index}": text for index, text in enumerate(["Rest", "Surgery", "A scan", "Medicine"])}
    (dataset := tmp_path / "dataset").mkdir()
    write_jsonl(dataset / "test.jsonl", [{"sent1": MEDQA_QUESTION, **endings, "label": 2}])

    (question,) = read_benchmark("medqa", f"hf:{dataset}").questions
    zero_based, one_based = (read_benchmark("medmcqa", write_medmcqa(tmp_path, first_label)) for first_label in (0, 1))

    assert (question.prompt, question.answer_index) == (MEDQA_PROMPT, 2)
    assert zero_based == one_based


def test_only_the_test_file_of_a_directory_is_read(tmp_path):
    write_medqa(tmp_path).rename(tmp_path / "us_train.jsonl")
    write_medqa(tmp_path, ["Why?"]).rename(tmp_path / "us_test.jsonl")

    assert [question.text for question in read_benchmark("medqa", tmp_path).questions] == ["Why?"]


def test_mmlu_csv_may_have_semicolons_a_bom_and_blank_lines(tmp_path):
    (path := tmp_path / "anatomy.csv").write_text("Why, then?;So;1,5;None;All;B;\r\n \r\n", "utf-8-sig")

    (question,) = read_benchmark("mmlu", path).questions

    assert (question.prompt_suffix, question.answer_index) == ("Why, then?\nA. So\nB. 1,5\nC. None\nD. All\nAnswer:", 1)


def test_pubmedqa_uses_its_test_split_and_abstracts_omit_questions_and_conclusions(tmp_path):
    benchmark = read_benchmark("pubmedqa", write_pubmedqa(tmp_path))

    assert [question.id for question in benchmark.questions] == ["100", "101", "102", "103"]
    assert len(benchmark.abstracts) == 8
    assert not any(word in document.model_dump_json() for document in benchmark.abstracts for word in ("giveaway", "?"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("medqa", "", "is empty"),
        ("medqa", '{"question": "Why?", "options": {"A": "So"}, "answer_idx": "C"}', 'line 1: a row needs "question"'),
        ("medqa", '{"question": "Why?"}\n{"question"', "line 1: a row needs"),
        ("medmcqa", '{"question": "Why?", "cop": 2}', "it could count from 0"),
        ("medmcqa", '{"question": "Why?", "cop": null}', 'a row needs "cop"'),
        ("pubmedqa", '{"QUESTION": "Is it?", "CONTEXTS": ["It is."], "final_decision": "ja"}', "yes, no or maybe"),
        ("mmlu", "[1, 2]", "item 1: a row needs a question"),
    ],
)
def test_malformed_file_is_rejected_with_its_location(tmp_path, name, content, message):
    (path := tmp_path / "questions.jsonl").write_text(content)

    with pytest.raises(InputError, match=message):
        read_benchmark(name, path)
