"""Causal attention within each of a batch's packed examples."""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from fedbridge.training.batches import PackedBatch

_BLOCK = 96
_LONGEST_IN_BLOCKS = 1024


def attend(q: Tensor, k: Tensor, v: Tensor, batch: PackedBatch, window: int | None) -> Tensor:
    """(tokens, heads, head size) to (tokens, heads * head size). `k` and `v` may have fewer heads."""
    k, v = k.index_select(0, batch.visible), v.index_select(0, batch.visible)
    queries, keys = zip(*batch.spans, strict=True)
    if q.is_cuda and q.dtype == torch.bfloat16:
        return _all_at_once(q, k, v, batch, window)
    if q.is_cpu and max(keys) <= min(window or _LONGEST_IN_BLOCKS, _LONGEST_IN_BLOCKS):
        mixed: Tensor = _InBlocks.apply(q, k, v, batch.spans)
        return mixed
    examples = zip(q.split(queries), k.split(keys), v.split(keys), strict=True)
    return torch.cat([_flash(*example, window) for example in examples])


def _all_at_once(q: Tensor, k: Tensor, v: Tensor, batch: PackedBatch, window: int | None) -> Tensor:
    """One launch of FlashAttention for the batch. It takes an example's queries to be the last of its keys."""
    longest = map(max, zip(*batch.spans, strict=True))
    reach = {"window_size_left": window - 1, "window_size_right": 0} if window else {}
    mixed: Tensor = torch.ops.aten._flash_attention_forward(
        q, k, v, *batch.bounds, *longest, dropout_p=0.0, is_causal=True, return_debug_mask=False, **reach
    )[0]
    return mixed.flatten(1)


def _flash(q: Tensor, k: Tensor, v: Tensor, window: int | None) -> Tensor:
    # The fast kernels need a query for every key, so the shared opening gets blank ones.
    shared = len(k) - len(q)
    q = torch.nn.functional.pad(q, (0, 0, 0, 0, shared, 0))
    mask = None
    if window and len(q) > window:
        mask = torch.ones(len(q), len(q), dtype=torch.bool, device=q.device).tril().triu(1 - window)
    q, k, v = (x[None].transpose(1, 2) for x in (q, k, v))
    mixed = torch.nn.functional.scaled_dot_product_attention(q, k, v, mask, is_causal=mask is None, enable_gqa=True)
    return mixed.transpose(1, 2).squeeze(0).flatten(1)[shared:]


class _InBlocks(torch.autograd.Function):
    """Each block of queries meets only the keys up to its end, and its weights are kept for the backward pass.

    On short examples torch's CPU kernel works out the masked half too, and then all of it again going backward.
    Here the heads that share a key are rows of one matrix: queries are (key heads, tokens * group, head size).
    """

    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, spans: list[tuple[int, int]]) -> Tensor:
        tokens, group = len(q), q.shape[1] // k.shape[1]
        q = _by_key_head(q, k.shape[1]) * q.shape[-1] ** -0.5
        k, v = k.transpose(0, 1), v.transpose(0, 1)
        weights, mixed = [], []
        for rows, keys in _blocks(spans, group):
            scores = q[:, rows] @ k[:, keys].mT
            size = scores.shape[1] // group
            scores[..., -size:].add_(_future(group, q.dtype)[: size * group, :size])
            weights.append(scores.softmax(-1))
            mixed.append(weights[-1] @ v[:, keys])
        ctx.save_for_backward(q, k, v, *weights)
        ctx.spans, ctx.group = spans, group
        return _by_token(torch.cat(mixed, 1), tokens).flatten(1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        q, k, v, *weights = ctx.saved_tensors
        tokens, (heads, _, size) = len(gradient), k.shape
        gradient = _by_key_head(gradient.unflatten(1, (-1, size)), heads)
        dq, dk, dv = [], k.new_zeros(k.shape), v.new_zeros(v.shape)
        for (rows, keys), weight in zip(_blocks(ctx.spans, ctx.group), weights, strict=True):
            dv[:, keys].add_(weight.mT @ gradient[:, rows])
            dscores = torch._softmax_backward_data(gradient[:, rows] @ v[:, keys].mT, weight, -1, weight.dtype)
            dq.append(dscores @ k[:, keys])
            dk[:, keys].add_(dscores.mT @ q[:, rows])
        return _by_token(torch.cat(dq, 1), tokens).mul_(size**-0.5), dk.transpose(0, 1), dv.transpose(0, 1), None


def _blocks(spans: list[tuple[int, int]], group: int) -> list[tuple[slice, slice]]:
    """Return each block's rows of the queries, and the keys that it can see."""
    blocks, row, key = [], 0, 0
    for queries, keys in spans:
        for start in range(0, queries, _BLOCK):
            end = min(start + _BLOCK, queries)
            blocks.append((slice((row + start) * group, (row + end) * group), slice(key, key + keys - queries + end)))
        row, key = row + queries, key + keys
    return blocks


@cache
def _future(group: int, dtype: torch.dtype) -> Tensor:
    return torch.full((_BLOCK, _BLOCK), -torch.inf, dtype=dtype).triu(1).repeat_interleave(group, 0)


def _by_key_head(x: Tensor, key_heads: int) -> Tensor:
    return torch.unflatten(x, 1, (key_heads, -1)).transpose(0, 1).flatten(1, 2)


def _by_token(x: Tensor, tokens: int) -> Tensor:
    return torch.unflatten(x, 1, (tokens, -1)).transpose(0, 1).flatten(1, 2)
