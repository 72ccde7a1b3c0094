"""Route selection, with real profile scores."""

import pytest

from fedbridge.errors import ServiceError
from fedbridge.gateway.profile_scorer import ProfileScorer
from fedbridge.gateway.router import choose_routes
from fedbridge.models import hub
from fedbridge.protocol.http_status import get_http_status
from fedbridge.protocol.members import HospitalProfile
from fedbridge.protocol.relay import AvailableHospital, HospitalPool
from fedbridge.retrieval.embedding import get_shared_encoder

PROFILES = {
    "oncology": HospitalProfile(
        patients=100, words={"cancer": 80, "-toma": 30, "pain": 20}, titles={"leukemia": 60, "flu": 5}
    ),
    "general": HospitalProfile(
        patients=400, words={"cancer": 20, "pain": 90}, titles={"leukemia": 10, "flu": 80, "sports": 20}
    ),
    "tiny": HospitalProfile(patients=10, words={}),
}


def route_question(question, model="auto", verdict="better", specialist_load=2):
    members = [
        AvailableHospital(name="oncology", specialised=True, personal=verdict, questions=specialist_load, profile=None),
        AvailableHospital(name="general", specialised=False, personal="better", questions=0, profile=None),
        AvailableHospital(name="tiny", specialised=False, personal="better", questions=1, profile=None),
    ]
    scores = ProfileScorer(get_shared_encoder(hub.ENCODER)).score_hospitals(question, PROFILES)
    routes = choose_routes(model, scores, HospitalPool(admitted=True, members=members, away=["closed"]))
    return [(route.hospital, route.model) for route in routes]


@pytest.mark.parametrize(("verdict", "model"), [("better", "oncology"), ("no-better", "global"), ("none", "global")])
def test_specialist_uses_its_personal_model_only_if_it_beats_the_global_one(verdict, model):
    assert route_question("Does cancer cause pain?", verdict=verdict) == [
        ("oncology", model),
        ("general", "global"),
        ("tiny", "global"),
    ]


def test_disease_in_no_profile_is_routed_to_its_specialist():
    assert route_question("What is a myeloblastoma?")[0] == ("oncology", "oncology")


@pytest.mark.parametrize(
    ("question", "model", "specialist_load"),
    [("What is influenza?", "auto", 0), ("Cancer?", "global", 0), ("Cancer?", "auto", 9)],
)
def test_global_model_answers_if_requested_or_the_specialist_is_irrelevant_or_busy(question, model, specialist_load):
    assert route_question(question, model, specialist_load=specialist_load)[0] == ("general", "global")


def test_named_hospital_has_no_fallback():
    assert route_question("Cancer?", "tiny") == [("tiny", "tiny")]


@pytest.mark.parametrize(("model", "status"), [("closed", 503), ("gpt", 404)])
def test_offline_model_is_unavailable_and_unknown_model_is_not_found(model, status):
    with pytest.raises(ServiceError) as raised:
        route_question("Cancer?", model)

    assert get_http_status(raised.value) == status
