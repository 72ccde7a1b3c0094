"""The trainer's input and output."""

from pathlib import Path

from pydantic import BaseModel

from fedbridge.defaults import Device, Precision
from fedbridge.errors import FedBridgeError
from fedbridge.federation.recipe import Recipe


class Example(BaseModel):
    """A prompt, and the answer that the loss covers."""

    prompt: str
    answer: str


class RetrieverExample(BaseModel):
    """A query with positive and negative passages. Each integer is a row index in `TrainSpec.vectors`."""

    layer: str
    query: int
    positives: dict[int, Example]
    """Passages on the answer's subject, each with that answer, prompted by the passage."""
    negatives: list[int]


class TrainSpec(BaseModel):
    """Train a LoRA as `fedbridge.Start` describes. Every path but `vectors` is a safetensors adapter."""

    examples: list[Example]
    rank: int
    seed: int
    frozen: Path | None = None
    resume: Path | None = None
    """The LoRA to continue training. Without it, A is drawn from `seed` and B is zero."""
    through: Path | None = None
    trains_a: bool = True
    vectors: Path | None = None
    """A .npy file of unit vectors. With it, the LoRA has the retriever's layers too."""
    retriever_examples: list[RetrieverExample] = []
    output_path: Path


class EvalSpec(BaseModel):
    """Measure the loss of the base model plus the sum of `adapters`."""

    examples: list[Example]
    adapters: list[Path] = []


class TrainerJob(BaseModel):
    """Training by `train_spec`, if set, and then each of `eval_specs`, which may use the adapter just trained."""

    model: Path
    recipe: Recipe = Recipe()
    device: Device = "auto"
    precision: Precision = "auto"
    """The storage type of the frozen weights."""
    train_spec: TrainSpec | None = None
    eval_specs: dict[str, EvalSpec] = {}
    halvings: int = 0
    """How many times to halve the micro-batch, to fit in less memory."""


class OutOfMemoryError(FedBridgeError):
    """The trainer exhausted the memory of the host or the GPU."""


class TrainingProgress(BaseModel):
    step: int
    steps: int


class TrainingStats(BaseModel):
    tokens: int
    """Prompts and answers, without padding."""
    seconds: float
    """From the loaded model to the last step, so quantisation and compilation count."""
    loss: float


class ExampleLosses(BaseModel):
    """The result of an `EvalSpec`. Each list has one entry for each example's answer."""

    nats: list[float]
    tokens: list[int]
    characters: list[int]

    @property
    def loss(self) -> float:
        """Mean cross-entropy per token."""
        return sum(self.nats) / sum(self.tokens)

    def normalize_loss(self, reference: "ExampleLosses") -> float:
        """Return the loss per token of `reference`'s tokenizer. Tokenizers are comparable only per character."""
        return self.loss * (self._tokens_per_character / reference._tokens_per_character)

    @property
    def _tokens_per_character(self) -> float:
        return sum(self.tokens) / sum(self.characters)


class TrainerResult(BaseModel):
    training: TrainingStats | None = None
    losses: dict[str, ExampleLosses] = {}
    device: str
    precision: str
