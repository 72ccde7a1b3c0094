"""Patient pseudonyms, and the assignment of patients to the train, validation and test splits."""

import hashlib
import hmac
from collections import Counter
from collections.abc import Iterable
from typing import Literal

Split = Literal["train", "validation", "test"]

_MIN_PATIENTS: dict[Split, int] = {"test": 16, "validation": 8}


def derive_pseudonym(patient: str, secret: bytes) -> str:
    """Return the HMAC of `patient`, which is stable at one hospital and unlinkable without its `secret`."""
    return hmac.new(secret, patient.encode(), hashlib.sha256).hexdigest()[:32]


def assign_splits(patients: Iterable[str], split_sizes: Counter[Split]) -> dict[str, Split]:
    """Assign each new patient to a split. Assignments are permanent, so no case is used in both training and test.

    Test and validation each get a tenth of the patients. That is too few at a small hospital, so there they get up to a
    quarter and an eighth, until they have 16 and 8 patients.

    Args:
        patients: The patients that have no split yet.
        split_sizes: The number of patients already in each split.
    """
    unassigned = sorted(set(patients), key=lambda patient: hashlib.sha256(patient.encode()).digest())
    total = split_sizes.total() + len(unassigned)
    splits: dict[str, Split] = dict.fromkeys(unassigned, "train")
    for split, minimum in _MIN_PATIENTS.items():
        target_size = max(total // 10, min(minimum, total * minimum // 64))
        shortfall = max(0, target_size - split_sizes[split])
        splits.update(dict.fromkeys(unassigned[:shortfall], split))
        unassigned = unassigned[shortfall:]
    return splits
