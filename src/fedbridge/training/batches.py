"""Packed batches: examples concatenated without padding, with their shared prefix (a system prompt) stored once."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fedbridge.models.chat_template import TokenizedExample, find_shared_prefix


@dataclass(frozen=True)
class PackedBatch:
    ids: Tensor  # (tokens,)
    positions: Tensor  # (tokens,), from 0 in each example
    spans: list[tuple[int, int]]  # for each example: its own rows, and those plus the shared ones before them
    bounds: Tensor  # (2, examples + 1): the running totals of `spans`
    visible: Tensor  # the rows that each example attends to, concatenated
    answer_rows: Tensor  # (answer tokens,): the rows that predict an answer's token
    targets: Tensor  # (answer tokens,)


def count_answer_tokens(examples: Sequence[TokenizedExample]) -> int:
    """Return the number of tokens in `examples` that the loss covers."""
    return sum(len(example.ids) - example.answer_start for example in examples)


def split_micro_batches(
    examples: Sequence[TokenizedExample], token_budget: int, worker_count: int = 1
) -> list[list[TokenizedExample]]:
    """Split `examples` into groups of similar size, with at most `token_budget` tokens each.

    The number of groups starts as a multiple of `worker_count`. An example longer than the budget gets its own group.
    """
    group_count = worker_count * math.ceil(
        sum(len(example.ids) for example in examples) / (worker_count * token_budget)
    )
    groups: list[list[TokenizedExample]] = [[] for _ in range(group_count)]
    sizes = [(0, index) for index in range(group_count)]  # A heap.
    for example in sorted(examples, key=lambda example: -len(example.ids)):
        size, smallest = sizes[0]
        if size and size + len(example.ids) > token_budget:
            heapq.heappush(sizes, (len(example.ids), len(groups)))
            groups.append([example])
        else:
            heapq.heapreplace(sizes, (size + len(example.ids), smallest))
            groups[smallest].append(example)
    return [groups[index] for size, index in sorted(sizes, reverse=True) if size]


def pack_examples(examples: Sequence[TokenizedExample], device: torch.device) -> PackedBatch:
    """Return `examples` as one batch on `device`, in which no example attends to another."""
    ids: list[int] = []
    positions: list[int] = []
    visible: list[int] = []
    answer_rows: list[int] = []
    targets: list[int] = []
    spans = []
    prefix_length = len(find_shared_prefix(example.ids[: example.answer_start - 1] for example in examples))
    for example in examples:
        skipped_count = prefix_length if ids else 0
        input_ids = example.ids[skipped_count:-1]  # The last token predicts nothing.
        rows = [*range(skipped_count), *range(len(ids), len(ids) + len(input_ids))]
        spans.append((len(input_ids), len(rows)))
        ids += input_ids
        positions += range(skipped_count, len(rows))
        visible += rows
        answer_rows += rows[example.answer_start - 1 :]
        targets += example.ids[example.answer_start :]

    def to_tensor(values: list[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=device)

    bounds = torch.tensor([(0, 0), *spans]).cumsum(0).T.contiguous().to(device, torch.int32)
    return PackedBatch(
        to_tensor(ids),
        to_tensor(positions),
        spans,
        bounds,
        to_tensor(visible),
        to_tensor(answer_rows),
        to_tensor(targets),
    )
