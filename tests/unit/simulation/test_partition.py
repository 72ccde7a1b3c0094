from collections import Counter

import pytest

from fedbridge.errors import InputError
from fedbridge.privacy.patients import assign_splits
from fedbridge.simulation.inputs import read_cases
from fedbridge.simulation.partition import partition_by_specialty

SAMPLE_CASES = read_cases()


def test_the_sample_partitions_into_five_specialised_and_five_general_hospitals():
    hospitals = partition_by_specialty(SAMPLE_CASES, 10)

    sizes = Counter(case.specialty for case in SAMPLE_CASES)
    assert [hospital.name for hospital in hospitals[:5]] == [
        "oncology",
        "cardiology",
        "neurology",
        "endocrinology",
        "musculoskeletal",
    ]
    for hospital in hospitals[:5]:
        assert Counter(case.specialty for case in hospital.cases) == {
            hospital.specialty: int(0.7 * sizes[hospital.name])
        }
    assert [hospital.specialty for hospital in hospitals[5:]] == [None] * 5
    assert len({len(hospital.cases) for hospital in hospitals[5:]}) == 5
    assert {hospital.rank for hospital in hospitals} == {4, 8, 16}
    assert sorted(case.id for hospital in hospitals for case in hospital.cases) == sorted(
        case.id for case in SAMPLE_CASES
    )
    for hospital in hospitals:
        assert Counter(assign_splits([case.patient for case in hospital.cases], Counter()).values())["test"] == 16


def test_cases_without_a_specialty_are_clustered_by_topic():
    specialty_by_id = {case.id: case.specialty for case in SAMPLE_CASES}
    unlabelled = [case.model_copy(update={"specialty": ""}) for case in SAMPLE_CASES]

    hospitals = partition_by_specialty(unlabelled, 10)

    clusters = [
        Counter(specialty_by_id[case.id] for case in hospital.cases) for hospital in hospitals if hospital.specialty
    ]
    assert len(clusters) == 5
    assert sum(max(cluster.values()) for cluster in clusters) > 0.7 * sum(cluster.total() for cluster in clusters)
    assert hospitals == partition_by_specialty(unlabelled, 10)


def test_all_cases_of_a_patient_go_to_one_hospital():
    cases = [case.model_copy(update={"patient_id": str(index // 3)}) for index, case in enumerate(SAMPLE_CASES)]

    patients = [{case.patient_id for case in hospital.cases} for hospital in partition_by_specialty(cases, 10)]

    assert sum(map(len, patients)) == len(set().union(*patients))


def test_too_few_cases_are_rejected_with_the_fix():
    with pytest.raises(InputError, match="lower --hospitals"):
        partition_by_specialty(SAMPLE_CASES[:12], 10)
