"""Weighted reciprocal rank fusion."""

from collections import Counter
from collections.abc import Iterable, Sequence

_RANK_OFFSET = 10


def score_ranking[T](ranking: Sequence[T], weight: float = 1, rank_offset: int = _RANK_OFFSET) -> Counter[T]:
    """Return `weight / (rank_offset + rank)` for each item of `ranking`, whose first item has rank 0.

    A larger `rank_offset` favours agreement between rankings over a top rank in one of them.
    """
    return Counter({item: weight / (rank_offset + rank) for rank, item in enumerate(ranking)})


def fuse_rankings[T](rankings: Iterable[tuple[float, Sequence[T]]]) -> list[T]:
    """Merge `rankings`, which are (weight, ranking) pairs, into one ranking by total score, best first."""
    scores: Counter[T] = Counter()
    for weight, ranking in rankings:
        scores.update(score_ranking(ranking, weight))
    return [item for item, _ in scores.most_common()]
