import json
import subprocess
import sys

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM

from fedbridge.errors import InputError
from fedbridge.models.chat_template import ChatTemplate
from fedbridge.records import Case
from fedbridge.training.standalone import split_examples, train_alone

CASES = [Case(question=f"Is fever {n} bad?", answer="Call the clinic.", patient_id=str(n // 2)) for n in range(24)]


def test_the_command_writes_the_adapter_that_it_measured(tiny_llama, tmp_path):
    (tmp_path / "cases.jsonl").write_text("\n".join(case.model_dump_json() for case in [*CASES, Case(text="A note")]))
    options = ["--cases", tmp_path / "cases.jsonl", "--out", tmp_path / "new/adapter", "--model", tiny_llama]
    command = [sys.executable, "-m", "fedbridge", "train", *options, "--learning-rate", "0.01", "--json"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    result = json.loads(run.stdout)
    assert run.stderr == "Step 1 of 2\nStep 2 of 2\n"
    assert (result["training_examples"], result["heldout_examples"]) == (18, 6)

    chat = ChatTemplate(tiny_llama)
    training, heldout = ([chat.encode_example(e.prompt, e.answer, 512) for e in part] for part in split_examples(CASES))
    model = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tiny_llama), tmp_path / "new/adapter")
    losses = [
        model(torch.tensor([t.ids]), labels=torch.tensor([[-100] * t.answer_start + t.ids[t.answer_start :]])).loss
        for t in heldout
    ]
    assert result["heldout_loss"] == pytest.approx(torch.stack(losses).mean().item(), abs=0.01)
    assert result["tokens"] == sum(len(t.ids) for t in training)


def test_no_patient_is_both_trained_on_and_held_out():
    patient = {case.question: case.patient for case in CASES}
    training, heldout = ({patient[example.prompt] for example in part} for part in split_examples(CASES))
    assert heldout
    assert not training & heldout


def test_one_case_trains_with_no_compiler_and_no_vnni(tiny_llama, tmp_path, monkeypatch):
    for name, value in {"PATH": "", "CXX": "missing", "ONEDNN_MAX_CPU_ISA": "AVX2"}.items():
        monkeypatch.setenv(name, value)
    outcome = train_alone(CASES[:1], tmp_path, str(tiny_llama), device="cpu")
    assert (outcome.precision, outcome.heldout_loss) == ("fp32", None)
    assert (tmp_path / "adapter_model.safetensors").exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_asking_for_a_missing_gpu_is_an_error_that_leaves_no_directory(tiny_llama, tmp_path):
    with pytest.raises(InputError, match="no CUDA GPU"):
        train_alone(CASES, tmp_path / "out", str(tiny_llama), device="cuda")
    assert not (tmp_path / "out").exists()


def test_notes_alone_are_refused(tiny_llama, tmp_path):
    with pytest.raises(InputError, match="no consultations"):
        train_alone([Case(text="A note")], tmp_path, str(tiny_llama))


@pytest.mark.parametrize("out", ["file", "file/below"])
def test_an_output_path_under_a_file_is_refused_before_the_model_is_read(tmp_path, out):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file"):
        train_alone(CASES, tmp_path / out, model=str(tmp_path))


def test_the_caller_never_imports_torch():
    check = "import sys, fedbridge.training.standalone, fedbridge.cli.train; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
