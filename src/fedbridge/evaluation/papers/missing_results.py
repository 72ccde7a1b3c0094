"""Leave a table's cells empty when a dataset or judge is unavailable, and record why."""

from collections.abc import Callable

from fedbridge.evaluation.datasets.sources import MissingInputError


class MissingResults:
    def __init__(self) -> None:
        self._reasons: list[str] = []

    def try_compute[**P, T](self, compute: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | None:
        """Return `compute(*args, **kwargs)`. On `MissingInputError`, add its message to `notes` and return None."""
        try:
            return compute(*args, **kwargs)
        except MissingInputError as error:
            self._reasons.append(str(error))
            return None

    @property
    def notes(self) -> list[str]:
        return [f"Left empty: {reason}." for reason in dict.fromkeys(self._reasons)]


def load_optional[**P, T](load: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | None:
    """Return `load(*args, **kwargs)`, or None if that dataset is unavailable. No note is recorded."""
    return MissingResults().try_compute(load, *args, **kwargs)
