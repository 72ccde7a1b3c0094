"""Write small synthetic benchmarks in their authors' layouts. Each function returns the path to pass as `data`."""

import csv
import json

from support.demo_process import write_jsonl

ORGANS = ["heart", "liver", "kidney", "lung", "thyroid", "spleen", "brain", "skin"]


def write_medqa(directory, questions=None):
    questions = questions or [f"A patient has pain near the {organ}. What is the next step?" for organ in ORGANS]
    options = {"A": "Rest", "B": "Surgery", "C": "A scan", "D": "Medicine"}
    rows = [
        {"question": question, "options": options, "answer_idx": "ABCD"[index % 4]}
        for index, question in enumerate(questions)
    ]
    return write_jsonl(directory / "medqa.jsonl", rows)


def write_medmcqa(directory, first_label=1):
    options = {"opa": "Rest", "opb": "Surgery", "opc": "A scan", "opd": "Medicine"}
    rows = [
        {"question": f"Best for the {organ}:", **options, "cop": first_label + index % 4}
        for index, organ in enumerate(ORGANS)
    ]
    return write_jsonl(directory / f"medmcqa-{first_label}.json", rows)


def write_pubmedqa(directory, padding=""):
    """Write eight abstracts that end with `padding`. The first four are the test split."""
    rows = {
        str(100 + index): {
            "QUESTION": f"Does walking protect the {organ}?",
            "CONTEXTS": [
                f"We studied walking and the {organ} in nurses.",
                f"Walkers had less {organ} damage.{padding}",
            ],
            "LONG_ANSWER": "The giveaway is that it does.",
            "final_decision": ("yes", "no", "maybe")[index % 3],
        }
        for index, organ in enumerate(ORGANS)
    }
    test_labels = {pubmed_id: rows[pubmed_id]["final_decision"] for pubmed_id in list(rows)[:4]}
    root = directory / "pubmedqa"
    root.mkdir()
    (root / "ori_pqal.json").write_text(json.dumps(rows, indent=4))
    (root / "test_ground_truth.json").write_text(json.dumps(test_labels))
    return root


def write_mmlu(directory):
    root = directory / "mmlu"
    for split, stem in (("test", "What, above all, feeds"), ("dev", "What drains")):
        rows = [
            [f"{stem} the {organ}? ", "Blood", "Air", "None", "2", "ABCD"[index]]
            for index, organ in enumerate(ORGANS[:3])
        ]
        (root / split).mkdir(parents=True)
        for subject in ("anatomy", "college_medicine"):
            with (root / split / f"{subject}_{split}.csv").open("w", newline="") as file:
                csv.writer(file).writerows(rows)
    return root


def write_mt_bench(directory):
    rows = [
        {"question_id": 1, "category": "writing", "turns": ["Describe a clinic.", "Now make it shorter."]},
        {"question_id": 2, "category": "math", "turns": ["Add 2 to 3.", "Double it."], "reference": ["Five", "Ten"]},
    ]
    root = directory / "mt-bench"
    root.mkdir()
    write_jsonl(root / "question.jsonl", rows)
    return root


def write_consultations(directory):
    """Write three consultations with iCliniq's columns."""
    rows = [
        {"input": f"Why does my {organ} hurt?", "answer_icliniq": f"The {organ} is inflamed.", "answer_chatgpt": "No."}
        for organ in ORGANS[:3]
    ]
    return write_jsonl(directory / "consultations.jsonl", rows)


BENCHMARK_WRITERS = {
    "medqa": write_medqa,
    "medmcqa": write_medmcqa,
    "pubmedqa": write_pubmedqa,
    "mmlu": write_mmlu,
    "mt-bench": write_mt_bench,
    "consultations": write_consultations,
}
