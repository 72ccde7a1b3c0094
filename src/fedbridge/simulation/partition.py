"""Partition a set of cases among simulated hospitals.

Partitions are deterministic, and all of a patient's cases go to one hospital.
"""

import itertools
import random
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from fedbridge.errors import InputError
from fedbridge.federation.presets import DEFAULT_RANKS
from fedbridge.protocol.answers import AUTO, GLOBAL
from fedbridge.records import Case

type _PatientCases = list[Case]

_SPECIALTY_FRACTION = 0.7  # The rest of a specialty's patients go to the general hospitals.
_MIN_PATIENTS = 4  # The smallest number for which the test split gets one patient.


@dataclass(frozen=True)
class Hospital:
    """A simulated hospital: its name, its specialty (None for a general hospital), its LoRA rank and its cases."""

    name: str
    specialty: str | None
    rank: int
    cases: list[Case]

    @property
    def node_settings(self) -> dict[str, str | int]:
        """The settings of its node. The policy allows the smallest demo: two hospitals, with a few cases each."""
        settings: dict[str, str | int] = {"min_cases": 1, "min_quorum": 2, "rank": self.rank}
        return settings | ({"specialty": self.specialty} if self.specialty else {})


def partition_by_specialty(cases: Sequence[Case], hospital_count: int) -> list[Hospital]:
    """Partition `cases` among `hospital_count` hospitals of unequal size and rank, up to half of them specialised.

    Raises:
        InputError: A hospital would have too few patients.
    """
    patients = _shuffle_patients(cases)
    specialised = {
        specialty: group[: int(len(group) * _SPECIALTY_FRACTION)]
        for specialty, group in _find_specialties(patients, hospital_count // 2).items()
    }
    assigned_ids = {patient[0].patient for group in specialised.values() for patient in group}
    remaining = [patient for patient in patients if patient[0].patient not in assigned_ids]
    general_count = hospital_count - len(specialised)
    # The general hospitals' sizes fall linearly from 5/4 of their mean to 3/4.
    weights = [1.25 - 0.5 * index / max(1, general_count - 1) for index in range(general_count)]
    return _create_hospitals(specialised, _split_by_weight(remaining, weights))


def partition_by_size(cases: Sequence[Case], sizes: Sequence[int], hospital_count: int) -> list[Hospital]:
    """Partition `cases` at random among `hospital_count` general hospitals, in proportion to `sizes`.

    Raises:
        InputError: A hospital would have too few patients.
    """
    weights = [sizes[index * len(sizes) // hospital_count] for index in range(hospital_count)]
    return _create_hospitals({}, _split_by_weight(_shuffle_patients(cases), weights))


def _shuffle_patients(cases: Sequence[Case]) -> list[_PatientCases]:
    cases_by_patient: defaultdict[str, _PatientCases] = defaultdict(list)
    for case in cases:
        cases_by_patient[case.patient].append(case)
    patients = list(cases_by_patient.values())
    random.Random(0).shuffle(patients)
    return patients


def _create_hospitals(
    specialised: dict[str, list[_PatientCases]], general: Sequence[Sequence[_PatientCases]]
) -> list[Hospital]:
    groups: list[tuple[str, str | None, Sequence[_PatientCases]]] = [
        (_derive_hospital_name(specialty, number), specialty, patients)
        for number, (specialty, patients) in enumerate(specialised.items(), start=1)
    ]
    groups += [(f"general-{number}", None, patients) for number, patients in enumerate(general, start=1)]
    hospitals = [
        Hospital(name, specialty, rank, list(itertools.chain.from_iterable(patients)))
        for (name, specialty, patients), rank in zip(groups, itertools.cycle(DEFAULT_RANKS))
    ]
    if any(len({case.patient for case in hospital.cases if case.question}) < _MIN_PATIENTS for hospital in hospitals):
        raise InputError(
            f"the cases are too few for {len(hospitals)} hospitals, which need consultations with {_MIN_PATIENTS} "
            "patients each; add cases, or lower --hospitals"
        )
    return hospitals


def _find_specialties(patients: Sequence[_PatientCases], max_count: int) -> dict[str, list[_PatientCases]]:
    """Return the patients of the `max_count` largest specialties. Clusters of unlabelled patients fill a shortfall."""
    labelled: defaultdict[str, list[_PatientCases]] = defaultdict(list)
    for patient in patients:
        labelled[next((case.specialty.lower()[:100] for case in patient if case.specialty), "")].append(patient)
    unlabelled = labelled.pop("", [])
    labelled.pop("general", None)
    largest = sorted(labelled.items(), key=lambda item: (-len(item[1]), item[0]))[:max_count]
    specialties = _drop_small_groups(dict(largest))
    if unlabelled and len(specialties) < max_count:
        from fedbridge.simulation.clustering import cluster_texts  # scikit-learn is slow to import.

        texts = [" ".join(f"{case.question} {case.answer} {case.text}" for case in patient) for patient in unlabelled]
        clusters = cluster_texts(texts, max_count - len(specialties))
        specialties |= _drop_small_groups(
            {name: [unlabelled[index] for index in indices] for name, indices in clusters.items()}
        )
    return specialties


def _drop_small_groups(groups: dict[str, list[_PatientCases]]) -> dict[str, list[_PatientCases]]:
    return {name: group for name, group in groups.items() if len(group) * _SPECIALTY_FRACTION >= _MIN_PATIENTS}


def _split_by_weight(patients: Sequence[_PatientCases], weights: Sequence[float]) -> list[Sequence[_PatientCases]]:
    offsets = [round(len(patients) * total / sum(weights)) for total in itertools.accumulate(weights, initial=0)]
    return [patients[start:end] for start, end in itertools.pairwise(offsets)]


def _derive_hospital_name(specialty: str, number: int) -> str:
    """Return `specialty` if it is a valid hospital name; otherwise its slug, made unique by `number`."""
    slug = re.sub(r"[^a-z0-9]+", "-", specialty)[:50].strip("-")
    return slug if slug == specialty and slug not in (AUTO, GLOBAL) else f"{slug or 'specialty'}-{number}"
