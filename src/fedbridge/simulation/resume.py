"""Refuse to resume a simulation's home with other settings. A mixed run would report results that no plan gives."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from fedbridge.client.case_store import CaseStore
from fedbridge.client.secret import SECRET_FILE, load_secret
from fedbridge.errors import InputError
from fedbridge.federation.plan import Plan
from fedbridge.privacy.deidentify import Deidentifier
from fedbridge.records import Case
from fedbridge.runtime.files import read_or_create, write_atomically
from fedbridge.simulation.partition import Hospital

_SETTINGS_FILE = "settings.json"
_CHANGEABLE_PLAN_FIELDS = {"rounds", "at_once", "deadline_seconds"}


class _Settings(BaseModel):
    """The arguments that affect the result, besides the plan and those in the inputs' fingerprint."""

    deidentified: bool
    gated: bool
    word_weight: float
    ranks: dict[str, int]
    case_counts: dict[str, int]


def check_fingerprint(home: Path, fingerprint: str) -> None:
    """Record `fingerprint` in a new `home`, or raise `InputError` if `home` has another."""
    if read_or_create(home / "inputs", fingerprint.encode) != fingerprint.encode():
        raise InputError(f"{home} holds a simulation of other data, models or methods; choose another home")


def check_plan(home: Path, plan: Plan, last_plan: Plan | None) -> None:
    """Raise `InputError` unless `plan` continues `last_plan`, that of the last finished round in `home`."""
    if last_plan:
        _raise_if_changed(home, _flatten_plan(last_plan), _flatten_plan(plan))


def check_settings(
    home: Path, hospitals: Sequence[Hospital], deidentified: bool, gated: bool, word_weight: float
) -> None:
    """Record these arguments of `simulate` in a new `home`, or raise `InputError` if `home` was run with others."""
    settings = _Settings(
        deidentified=deidentified,
        gated=gated,
        word_weight=word_weight,
        ranks={hospital.name: hospital.rank for hospital in hospitals},
        case_counts={hospital.name: len(hospital.cases) for hospital in hospitals},
    )
    if (path := home / _SETTINGS_FILE).exists():
        stored = _Settings.model_validate_json(path.read_bytes())
        _raise_if_changed(home, stored.model_dump(), settings.model_dump())
        return
    if (was_deidentified := _infer_deidentification(home, hospitals, deidentified)) is not None:
        _raise_if_changed(home, {"deidentified": was_deidentified}, {"deidentified": deidentified})
    write_atomically(path, settings.model_dump_json().encode())


def _infer_deidentification(home: Path, hospitals: Sequence[Hospital], is_requested: bool) -> bool | None:
    """Return whether a 0.1.0 `home`, which has no settings, de-identified its cases, or None if it doesn't matter."""
    unchanged_cases: list[Case] = []
    for hospital in hospitals:
        if not ((hospital_home := home / "hospitals" / hospital.name) / SECRET_FILE).exists():
            continue
        store = CaseStore(hospital_home, load_secret(hospital_home), None)
        stored_texts = {case.note or (case.question, case.answer) for case in store.list_cases(after=0, limit=-1)}
        store.database.close()
        cases_by_text = {case.text or (case.question, case.answer): case for case in hospital.cases}
        if not stored_texts <= cases_by_text.keys():
            return True
        unchanged_cases += [cases_by_text[text] for text in stored_texts]
    if not (is_requested and unchanged_cases):
        return None
    deidentifier = Deidentifier()

    def has_identifiers(case: Case) -> bool:
        cleaned = deidentifier.deidentify_case(case)
        return (cleaned.question, cleaned.answer, cleaned.text) != (case.question, case.answer, case.text)

    return False if any(map(has_identifiers, unchanged_cases)) else None


def _flatten_plan(plan: Plan) -> dict[str, Any]:
    return plan.model_dump(exclude={"recipe", *_CHANGEABLE_PLAN_FIELDS}) | plan.recipe.model_dump()


def _raise_if_changed(home: Path, stored: Mapping[str, Any], requested: Mapping[str, Any]) -> None:
    if changes := [f"{name}={value}" for name, value in stored.items() if value != requested[name]]:
        raise InputError(f"{home} holds a simulation with {', '.join(changes)}; keep that, or choose another home")
