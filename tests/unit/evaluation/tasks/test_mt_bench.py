from support.benchmark_files import write_mt_bench
from support.demo_process import write_jsonl

from fedbridge import evaluate

TEMPLATES = {
    "single-v1": "{question}|{answer}",
    "single-math-v1": "{question}|{ref_answer_1}|{answer}",
    "single-v1-multi-turn": "{question_1}|{question_2}|{answer_1}|{answer_2}",
    "single-math-v1-multi-turn": "{question_1}|{question_2}|{ref_answer_2}|{answer_2}",
    "pair-v2": "{answer_a}|{answer_b}",
    "pair-math-v1": "{ref_answer_1}|{answer_a}|{answer_b}",
    "pair-v2-multi-turn": "{answer_a_2}|{answer_b_2}",
    "pair-math-v1-multi-turn": "{ref_answer_2}|{answer_a_2}|{answer_b_2}",
}


def test_the_authors_prompts_and_references_are_used_in_both_orders(tiny_llama, tiny_qwen3, tmp_path, judge):
    data = write_mt_bench(tmp_path)
    rows = [{"name": name, "system_prompt": name, "prompt_template": text} for name, text in TEMPLATES.items()]
    write_jsonl(data / "judge_prompts.jsonl", rows)
    write_jsonl(data / "reference.jsonl", [{"question_id": 2, "choices": [{"turns": ["It is 5.", "It is 10."]}]}])
    judge.reply = lambda prompt: "[[A]]" if prompt.startswith("pair") else "[[6]]"

    report = evaluate("mt-bench", data, model=tiny_llama, compare=[tiny_qwen3], judges=[judge.spec], max_tokens=4)

    assert [cells[0].value for cells in report.tables[0].rows.values()] == [6, 6, 0, 50]
    assert {prompt.partition("\n")[0] for prompt in judge.prompts[1:]} == set(TEMPLATES)
    assert any("Add 2 to 3.|Double it.|It is 10.|" in prompt for prompt in judge.prompts)
