"""Export classifiers as int8 ONNX graphs and encoders as fp32 ones. This needs torch, so it runs in a child."""

import tempfile
from multiprocessing.connection import Connection
from pathlib import Path

import torch
from onnxruntime.quantization import quantize_dynamic
from transformers import AutoModel, AutoModelForSequenceClassification, AutoModelForTokenClassification

from fedbridge.models.onnx_sessions import MODEL_FILE, save_prepacked


def export_cross_encoder(_: Connection, model_directory: str, output_directory: str) -> None:
    classifier = AutoModelForSequenceClassification.from_pretrained(model_directory, attn_implementation="eager")
    ids = torch.full((1, 8), 100)
    _export_int8(
        _SingleTextClassifier(classifier), {"ids": ids, "types": torch.zeros_like(ids)}, Path(output_directory)
    )


def export_tagger(_: Connection, model_directory: str, output_directory: str, layer: str) -> None:
    """Export a graph that returns the logits, and the hidden states after `layer` layers."""
    classifier = AutoModelForTokenClassification.from_pretrained(model_directory, attn_implementation="eager")
    _export_int8(_Tagger(classifier, int(layer)), {"ids": torch.full((1, 8), 100)}, Path(output_directory))


def export_encoder(_: Connection, model_directory: str, output_directory: str) -> None:
    names = ["input_ids", "attention_mask", "token_type_ids"]
    ids = torch.full((2, 8), 100)
    torch.onnx.export(
        _HiddenStates(AutoModel.from_pretrained(model_directory, attn_implementation="eager")).eval(),
        (ids, (torch.arange(8) < torch.tensor([[8], [4]])).long(), torch.zeros_like(ids)),
        Path(output_directory, MODEL_FILE),
        input_names=names,
        dynamic_axes={name: {0: "texts", 1: "tokens"} for name in names},
        dynamo=False,
    )


class _HiddenStates(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> torch.Tensor:
        states: torch.Tensor = self.model(input_ids=ids, attention_mask=mask, token_type_ids=types).last_hidden_state
        return states


class _SingleTextClassifier(torch.nn.Module):
    """The batch size is one, so there is no padding, and no score depends on other texts."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, types: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.model(input_ids=ids, token_type_ids=types).logits
        return logits[0]


class _Tagger(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, layer: int) -> None:
        super().__init__()
        self.model = model
        self.layer = layer

    def forward(self, ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        output = self.model(input_ids=ids, output_hidden_states=True)
        return output.logits[0], output.hidden_states[self.layer][0]


def _export_int8(classifier: torch.nn.Module, example: dict[str, torch.Tensor], output_directory: Path) -> None:
    with tempfile.TemporaryDirectory(dir=output_directory) as scratch:
        fp32_path, int8_path = Path(scratch, "fp32.onnx"), Path(scratch, "int8.onnx")
        torch.onnx.export(
            classifier.eval(),
            tuple(example.values()),
            fp32_path,
            input_names=list(example),
            dynamic_axes={name: {1: "tokens"} for name in example},
            dynamo=False,
        )
        # Weights get seven bits, because eight-bit products overflow on a CPU without VNNI.
        quantize_dynamic(fp32_path, int8_path, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
        save_prepacked(int8_path, output_directory)
