"""Speculative decoding by prompt lookup. An answer repeats its sources, so most of it can be verified in batches."""

from collections.abc import Container, Sequence

# The number of draft tokens, by the length of the match. A rejected one costs about a tenth of a decoding step.
_DRAFT_LENGTHS = (0, 6, 12, 24, 32)


def propose_draft_tokens(
    prompt_ids: Sequence[int], generated_ids: Sequence[int], newline_ids: Container[int]
) -> list[int]:
    """Return draft tokens: those that follow the first longest match of `generated_ids`' suffix in `prompt_ids`.

    The draft ends before any of `newline_ids`.
    """
    reversed_suffix = generated_ids[: -len(_DRAFT_LENGTHS) : -1]
    best_length, best_end = 0, 0
    for end, token in enumerate(prompt_ids, start=1):
        if reversed_suffix and token == reversed_suffix[0]:
            length = next(
                (n for n, t in enumerate(reversed_suffix) if n == end or prompt_ids[end - 1 - n] != t),
                len(reversed_suffix),
            )
            if length > best_length:
                best_length, best_end = length, end
    draft = list(prompt_ids[best_end : best_end + _DRAFT_LENGTHS[best_length]])
    return draft[: next((n for n, token in enumerate(draft) if token in newline_ids), None)]
