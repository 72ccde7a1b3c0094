"""Run a model on a device. FedBridge's decoder scores fastest; transformers scores any architecture, and generates."""

import gc
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import takewhile
from typing import override

import torch
from torch import Tensor

from fedbridge.defaults import Device, Precision
from fedbridge.errors import FedBridgeError, InputError
from fedbridge.evaluation.models.checkpoints import ModelCheckpoint
from fedbridge.federation.adapters import Adapter, LayerShapes
from fedbridge.models.chat_template import TokenizedExample, find_shared_prefix
from fedbridge.training import lora
from fedbridge.training.batches import pack_examples
from fedbridge.training.hardware import DeviceConfig, choose_device_config, get_evaluation_config
from fedbridge.training.loading import load_decoder


class ModelRunner(ABC):
    @abstractmethod
    def __init__(self, checkpoint: ModelCheckpoint, device_config: DeviceConfig) -> None: ...

    def compute_log_likelihoods(
        self, questions: Sequence[Sequence[TokenizedExample]], adapter: Adapter
    ) -> list[list[float]]:
        """Return the log-likelihood of each choice of each of `questions`, under `adapter`.

        Choices that differ only in their last token share one forward pass.
        """
        positions_by_input: defaultdict[tuple[tuple[int, ...], int], list[tuple[int, int]]] = defaultdict(list)
        for question_index, choices in enumerate(questions):
            for choice_index, choice in enumerate(choices):
                positions_by_input[tuple(choice.ids[:-1]), choice.answer_start].append((question_index, choice_index))
        inputs = sorted(positions_by_input)  # Sorting makes inputs with a shared prefix adjacent.
        examples = [TokenizedExample([*ids, 0], answer_start) for ids, answer_start in inputs]
        likelihoods = [[0.0] * len(choices) for choices in questions]
        with torch.inference_mode():
            for key, log_probabilities in zip(inputs, self._iter_log_probabilities(examples, adapter), strict=True):
                for question_index, choice_index in positions_by_input[key]:
                    choice = questions[question_index][choice_index]
                    answer_ids = choice.ids[choice.answer_start :]
                    likelihood = log_probabilities[range(len(answer_ids)), answer_ids].sum()
                    likelihoods[question_index][choice_index] = float(likelihood)
        if not all(torch.tensor(row).isfinite().all() for row in likelihoods):
            raise FedBridgeError("the model's likelihoods are not finite; its weights or the adapter's are damaged")
        return likelihoods

    @abstractmethod
    def _iter_log_probabilities(self, examples: Sequence[TokenizedExample], adapter: Adapter) -> Iterator[Tensor]:
        """Yield a tensor of shape (answer tokens, vocabulary) for each of `examples`."""


class PackedRunner(ModelRunner):
    """The trainer's decoder: no padding, one pass over a shared prefix, and logits only at answer positions."""

    def __init__(self, checkpoint: ModelCheckpoint, device_config: DeviceConfig) -> None:
        assert checkpoint.native_directory
        self._decoder = load_decoder(checkpoint.native_directory, device_config)
        self._token_budget = 2 * device_config.token_budget
        self._head = self._decoder.head.weight.float()  # 16-bit logits would tie.

    @override
    def _iter_log_probabilities(self, examples: Sequence[TokenizedExample], adapter: Adapter) -> Iterator[Tensor]:
        decoder = self._decoder
        _check_adapter_shapes(adapter, decoder.shapes)
        loras = [lora.from_adapter(adapter, decoder.device)]
        groups = _group_by_shared_prefix(examples, self._token_budget)
        hidden_states = torch.cat([decoder(pack_examples(group, decoder.device), loras) for group in groups])
        log_probabilities = (hidden_states.float() @ self._head.T).log_softmax(-1).cpu()
        yield from log_probabilities.split([len(example.ids) - example.answer_start for example in examples])


class TransformersRunner(ModelRunner):
    def __init__(self, checkpoint: ModelCheckpoint, device_config: DeviceConfig) -> None:
        options: dict[str, object] = {"dtype": device_config.dtype, "device_map": str(device_config.device)}
        if device_config.precision == "nf4":
            from transformers import BitsAndBytesConfig

            options["quantization_config"] = BitsAndBytesConfig(
                load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=device_config.dtype
            )
        self._model = checkpoint.load_pretrained("AutoModelForCausalLM", **options).eval()
        self._device = device_config.device

    def generate_tokens(
        self, prompts: Sequence[list[int]], adapter: Adapter, stop_token: int, max_tokens: int
    ) -> list[list[int]]:
        """Return the completion of each of `prompts`, up to `stop_token`. Decoding is greedy, as on a node."""
        from transformers import GenerationConfig

        # Replace the model's own config, whose settings, such as a repetition penalty, would otherwise be defaults.
        self._model.generation_config = GenerationConfig(
            do_sample=False, max_new_tokens=max_tokens, eos_token_id=stop_token, pad_token_id=stop_token
        )
        width = max(map(len, prompts))
        input_ids = torch.tensor([[stop_token] * (width - len(ids)) + ids for ids in prompts], device=self._device)
        mask = torch.tensor([[0] * (width - len(ids)) + [1] * len(ids) for ids in prompts], device=self._device)
        with torch.inference_mode(), self._apply_adapter(adapter):
            completions = self._model.generate(input_ids=input_ids, attention_mask=mask)[:, width:].tolist()
        return [list(takewhile(lambda token: token != stop_token, ids)) for ids in completions]

    @override
    def _iter_log_probabilities(self, examples: Sequence[TokenizedExample], adapter: Adapter) -> Iterator[Tensor]:
        with self._apply_adapter(adapter):
            for example in examples:
                answer_length = len(example.ids) - example.answer_start
                input_ids = torch.tensor([example.ids[:-1]], device=self._device)
                logits = self._model(input_ids=input_ids, use_cache=False, logits_to_keep=answer_length).logits
                yield logits[0, -answer_length:].float().log_softmax(-1).cpu()

    @contextmanager
    def _apply_adapter(self, adapter: Adapter) -> Iterator[None]:
        def add_lora_output(lora_layer: lora.LoraLayer, _: object, inputs: tuple[Tensor], output: Tensor) -> Tensor:
            return lora_layer.add_to(output.flatten(0, -2), inputs[0].flatten(0, -2)).view_as(output)

        layers = {name: layer for name, layer in self._model.named_modules() if isinstance(layer, torch.nn.Linear)}
        _check_adapter_shapes(
            adapter, {name: (layer.out_features, layer.in_features) for name, layer in layers.items()}
        )
        with ExitStack() as hooks:
            for name, lora_layer in lora.from_adapter(adapter, self._device).items():
                hooks.enter_context(layers[name].register_forward_hook(partial(add_lora_output, lora_layer)))
            yield


class RunnerCache:
    """Keeps one model loaded at a time, because two large ones may not fit on the device."""

    def __init__(self, device: Device, precision: Precision) -> None:
        self.device_config = get_evaluation_config(choose_device_config(device, precision))
        self._checkpoint: ModelCheckpoint | None = None
        self._runner: ModelRunner | None = None

    def get_runner[R: ModelRunner](self, runner_type: type[R], checkpoint: ModelCheckpoint) -> R:
        """Return a `runner_type` for `checkpoint`, replacing any other loaded model."""
        if self._checkpoint == checkpoint and isinstance(self._runner, runner_type):
            return self._runner
        self.unload_model()
        runner = runner_type(checkpoint, self.device_config)
        self._checkpoint, self._runner = checkpoint, runner
        return runner

    def unload_model(self) -> None:
        if self._runner:
            self._checkpoint = self._runner = None
            gc.collect()


def _check_adapter_shapes(adapter: Adapter, shapes: LayerShapes) -> None:
    if any(shapes.get(layer) != factors.shape for layer, factors in adapter.items()):
        raise InputError("the adapter was made for another base model; name that one with --model")


def _group_by_shared_prefix(
    examples: Sequence[TokenizedExample], token_budget: int
) -> Iterator[list[TokenizedExample]]:
    """Group adjacent `examples` while their tokens after the shared prefix fit `token_budget`.

    A group also ends when the next example would shorten the shared prefix enough to outweigh sharing it.
    """
    group: list[TokenizedExample] = []
    prefix_length = 0
    for example in examples:
        new_prefix_length = len(find_shared_prefix([group[0].ids[:prefix_length] if group else (), example.ids]))
        repeated_tokens = (prefix_length - new_prefix_length) * (len(group) - 1)
        suffix_tokens = sum(len(member.ids) - new_prefix_length for member in (*group, example))
        if group and (repeated_tokens > token_budget // 8 or suffix_tokens > token_budget):
            yield group
            group = []
        prefix_length = new_prefix_length if group else len(example.ids)
        group.append(example)
    yield group
