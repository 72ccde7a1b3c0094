"""Choose the hospital and the model that answer a question, and the fallbacks if that hospital fails."""

import random
from collections.abc import Mapping
from statistics import mean

from fedbridge.errors import NotFoundError, UnavailableError
from fedbridge.protocol.answers import AUTO, GLOBAL, AnswerRoute
from fedbridge.protocol.relay import AvailableHospital, HospitalPool
from fedbridge.web.chat.completions import UNKNOWN_MODEL_MESSAGE

_MIN_SPECIALIST_MARGIN = 1.25  # Log odds above the mean of the general hospitals.
# With this many more questions than the least loaded hospital, the wait outweighs a specialist's benefit.
_SPECIALIST_BACKLOG_LIMIT = 4
_MAX_ROUTES = 3


def choose_routes(model: str, scores: Mapping[str, float], pool: HospitalPool) -> list[AnswerRoute]:
    """Return the routes to try for a question, best first.

    Args:
        model: `AUTO`, `GLOBAL`, or the name of a hospital. A named hospital has no fallback.
        scores: Each hospital's score for the question, from `ProfileScorer`. Only `AUTO` uses them.
        pool: The consortium's hospitals.

    Raises:
        NotFoundError: `model` is unknown.
        UnavailableError: No hospital that serves `model` is online.
    """
    hospitals = {hospital.name: hospital for hospital in pool.members}
    if model not in (AUTO, GLOBAL, *hospitals, *pool.away):
        raise NotFoundError(UNKNOWN_MODEL_MESSAGE)
    if not hospitals or model in pool.away:
        raise UnavailableError("no hospital with that model is online; try again shortly")
    if model in hospitals:
        return [AnswerRoute.choose_model(model, hospitals[model].personal, model, "was named")]

    # At equal load a general hospital sorts first, which keeps the specialists free.
    by_load = sorted(pool.members, key=lambda hospital: (hospital.questions, hospital.specialised, random.random()))
    specialist = _find_specialist(scores, pool.members) if model == AUTO else None
    primary = _choose_primary_route(model, specialist, least_loaded=by_load[0])
    fallbacks = [
        _create_global_route(hospital, f"{primary.hospital} couldn't answer")
        for hospital in by_load
        if hospital.name != primary.hospital
    ]
    return [primary, *fallbacks][:_MAX_ROUTES]


def _find_specialist(scores: Mapping[str, float], hospitals: list[AvailableHospital]) -> AvailableHospital | None:
    """Return the highest-scoring specialised hospital, if it leads the general ones by `_MIN_SPECIALIST_MARGIN`."""
    scored = [hospital for hospital in hospitals if hospital.name in scores]
    if len(scored) < 2:
        return None
    candidates = [hospital for hospital in scored if hospital.specialised] or scored
    best = max(candidates, key=lambda hospital: scores[hospital.name])
    others = [hospital for hospital in scored if hospital is not best]
    baseline_hospitals = [hospital for hospital in others if not hospital.specialised] or others
    baseline_score = mean(scores[hospital.name] for hospital in baseline_hospitals)
    return best if scores[best.name] - baseline_score >= _MIN_SPECIALIST_MARGIN else None


def _choose_primary_route(
    model: str, specialist: AvailableHospital | None, least_loaded: AvailableHospital
) -> AnswerRoute:
    if specialist is None:
        reason = "no hospital stands out on this subject" if model == AUTO else "global was asked for"
        return _create_global_route(least_loaded, reason)
    reason = "sees the most cases on this subject"
    if specialist.questions >= least_loaded.questions + _SPECIALIST_BACKLOG_LIMIT:
        return _create_global_route(least_loaded, f"{specialist.name}, which {reason}, is busy")
    return AnswerRoute.choose_model(specialist.name, specialist.personal, model, reason)


def _create_global_route(hospital: AvailableHospital, reason: str) -> AnswerRoute:
    return AnswerRoute(model=GLOBAL, hospital=hospital.name, reason=f"{hospital.name} is the least busy; {reason}")
