"""A model under evaluation: a checkpoint with an adapter, whose results are cached."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from fedbridge.errors import InputError
from fedbridge.evaluation.datasets.closed_benchmarks import ClosedQuestion
from fedbridge.evaluation.models.checkpoints import ModelCheckpoint
from fedbridge.evaluation.models.runners import PackedRunner, RunnerCache, TransformersRunner
from fedbridge.evaluation.result_cache import ResultCache
from fedbridge.federation.adapters import Adapter, encode_adapter
from fedbridge.models.chat_template import TokenizedExample
from fedbridge.protocol.wire import compute_digest

type Conversation = tuple[str, ...]
"""Alternating user and assistant turns, ending with the user's."""

_SCORING_BATCH_SIZE = 64
_GENERATION_BATCH_SIZE = 32


@dataclass(frozen=True, eq=False)
class CandidateModel:
    name: str
    checkpoint: ModelCheckpoint
    adapter: Adapter
    runners: RunnerCache
    results: ResultCache

    @cached_property
    def cache_identity(self) -> tuple[str, ...]:
        """Everything about this model that its results depend on."""
        adapter_digest = compute_digest(encode_adapter(self.adapter))
        return self.checkpoint.version, adapter_digest, self.runners.device_config.precision

    def compute_log_likelihoods(self, questions: Sequence[ClosedQuestion], label: str) -> list[list[float] | None]:
        """Return the log-likelihood of each choice, or None for a question that is too long even when truncated."""
        questions_by_key = {(question.prompt, question.choices): question for question in questions}
        keys = sorted(questions_by_key)  # Sorting puts prompts with a shared prefix in the same batch.
        likelihoods = self.results.map_items(
            lambda batch: self._score_batch([questions_by_key[key] for key in batch]),
            keys,
            namespace=("read", self.cache_identity),
            label=f"{self.name}: {label}",
            batch_size=_SCORING_BATCH_SIZE,
        )
        likelihoods_by_key = dict(zip(keys, likelihoods, strict=True))
        return [likelihoods_by_key[question.prompt, question.choices] for question in questions]

    def generate_replies(
        self, conversations: Sequence[Conversation], max_tokens: int, label: str = ""
    ) -> list[str | None]:
        """Return the next turn of each of `conversations`, or None if its last turn alone is too long."""
        max_tokens = min(max_tokens, self.checkpoint.context_length // 2)
        # Batching by length minimizes padding.
        by_length = sorted(set(conversations), key=lambda turns: (sum(map(len, turns)), turns))
        replies = self.results.map_items(
            lambda batch: self._generate_batch(batch, max_tokens),
            by_length,
            namespace=("write", self.cache_identity, max_tokens),
            label=label and f"{self.name}: {label}",
            batch_size=_GENERATION_BATCH_SIZE,
        )
        replies_by_conversation = dict(zip(by_length, replies, strict=True))
        return [replies_by_conversation[conversation] for conversation in conversations]

    def _score_batch(self, questions: Sequence[ClosedQuestion]) -> list[list[float] | None]:
        tokenized = [self._tokenize_choices(question) for question in questions]
        runner_type = PackedRunner if self.checkpoint.native_directory else TransformersRunner
        runner = self.runners.get_runner(runner_type, self.checkpoint)
        scorable = [choices for choices in tokenized if choices]
        likelihoods = iter(runner.compute_log_likelihoods(scorable, self.adapter) if scorable else ())
        return [next(likelihoods) if choices else None for choices in tokenized]

    def _generate_batch(self, conversations: Sequence[Conversation], max_tokens: int) -> list[str | None]:
        prompts = [self._encode_conversation(turns, max_tokens) for turns in conversations]
        valid_prompts = [ids for ids in prompts if ids]
        if not valid_prompts:
            return [None] * len(conversations)
        chat_template = self.checkpoint.chat_template
        runner = self.runners.get_runner(TransformersRunner, self.checkpoint)
        completions = iter(runner.generate_tokens(valid_prompts, self.adapter, chat_template.stop_token, max_tokens))
        return [chat_template.decode_tokens(next(completions)).strip() if ids else None for ids in prompts]

    def _encode_conversation(self, turns: Conversation, max_tokens: int) -> list[int] | None:
        """Drop the oldest exchanges until the prompt leaves room for `max_tokens`. Return None if it never does."""
        for start in range(0, len(turns), 2):
            ids = self.checkpoint.chat_template.encode_conversation(turns[start:])
            if len(ids) + max_tokens <= self.checkpoint.context_length:
                return ids
        return None

    def _tokenize_choices(self, question: ClosedQuestion | None) -> list[TokenizedExample]:
        """Return the prompt followed by each choice, split as in lm-evaluation-harness, or [] if they can't fit."""
        while question:
            texts = [question.prompt, *(f"{question.prompt} {choice}" for choice in question.choices)]
            prompt_ids, *sequences = (encoding.ids for encoding in self.checkpoint.tokenizer.encode_batch_fast(texts))
            if min(map(len, sequences)) <= len(prompt_ids):
                raise InputError(
                    f"the tokenizer of {self.checkpoint} merges a choice into the prompt's last token; "
                    "name another model"
                )
            if max(map(len, sequences)) <= self.checkpoint.context_length + 1:
                return [TokenizedExample(prompt_ids + ids[len(prompt_ids) :], len(prompt_ids)) for ids in sequences]
            question = question.truncate_prompt()
        return []
