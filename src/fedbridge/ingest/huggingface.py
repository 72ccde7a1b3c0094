"""Load a Hugging Face dataset by hub name or from a directory."""

from collections.abc import Iterator
from pathlib import Path

from fedbridge.errors import InputError
from fedbridge.ingest.import_session import open_import_session
from fedbridge.ingest.parse_results import TableRow
from fedbridge.records import Case
from fedbridge.runtime.huggingface import configure_huggingface

_SAVED_DATASET_MARKERS = ("state.json", "dataset_dict.json")  # Written by `save_to_disk`.
_BATCH_SIZE = 1_000


class DatasetLoadError(InputError):
    """The `datasets` library failed to load a dataset. `error_type` is the class name of its exception."""

    def __init__(self, name: str, error_type: str) -> None:
        super().__init__(f"can't load the dataset {name} ({error_type}); check its name, the network and HF_TOKEN")
        self.error_type = error_type


def load_dataset_rows(
    name: str, config: str | None = None, split: str | None = None, *, decode: bool = True
) -> Iterator[TableRow]:
    """Load one split of a dataset, and return an iterator over its rows.

    Args:
        name: A hub name, a directory of data files, or a directory written by `save_to_disk`.
        config: The dataset configuration, if it has several.
        split: The split to load. The default is `train`, or else the first split.
        decode: Whether to decode features such as images and audio, or to return the stored Arrow values.

    Raises:
        DatasetLoadError: The dataset can't be loaded. This call raises it, not the iterator.
    """
    import datasets

    configure_huggingface()
    datasets.disable_progress_bars()
    datasets.logging.set_verbosity(datasets.logging.CRITICAL)
    is_saved = any(Path(name, marker).exists() for marker in _SAVED_DATASET_MARKERS)
    try:
        dataset = datasets.load_from_disk(name) if is_saved else datasets.load_dataset(name, config, split=split)
        if isinstance(dataset, dict):
            dataset = dataset[split or ("train" if "train" in dataset else next(iter(dataset)))]
    except Exception as error:  # `datasets`, pyarrow and the hub raise unrelated types, whose messages may quote a row.
        raise DatasetLoadError(name, type(error).__name__) from None
    rows = dataset
    if not decode:
        rows = (row for batch in dataset.with_format("arrow").iter(_BATCH_SIZE) for row in batch.to_pylist())
    return (TableRow(row, f"row {number}") for number, row in enumerate(rows, start=1))


def read_dataset_cases(name: str) -> list[Case]:
    """Return the cases in the default split of the dataset `name`.

    Raises:
        InputError: The dataset can't be loaded, a row is invalid, or there are no records.
    """
    rows = load_dataset_rows(name, decode=False)
    with open_import_session(Case) as session:
        session.add_rows(name, rows)
        return session.require_all_records(name)
