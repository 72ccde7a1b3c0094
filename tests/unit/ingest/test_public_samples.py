"""Import public samples of real exports, and check the de-identified text that a node would store."""

import csv
import json
import re
from pathlib import Path

import pytest
from support.demo_process import run_fedbridge

from fedbridge.ingest.import_session import read_path
from fedbridge.ingest.options import parse_import_options
from fedbridge.records import Case

SAMPLE_DIRECTORY = Path(__file__).parents[4] / "shared" / "data"
NAME_PATTERNS = {
    ".json": r'"(?:family|given)": ?\[?\s*"([^"]+)"',
    ".ndjson": r'"(?:family|given)": ?\[?\s*"([^"]+)"',
    ".xml": r"(?s)<patient>.*?<given[^>]*>(\w+)<.*?<family[^>]*>(\w+)<",
    ".hl7": r"PID(?:\|[^|\r\n]*){4}\|(\w+)[^|^]*\^(\w+)",
}


def iter_patient_names(directory):
    for file in directory.iterdir():
        if file.name.endswith("metadata.csv"):
            rows = csv.DictReader(file.read_text().splitlines())
            yield from (name for row in rows for name in (row["patient_firstname"], row["patient_familyname"]))
        elif pattern := NAME_PATTERNS.get(file.suffix):
            yield from (name for match in re.finditer(pattern, file.read_text("utf-8-sig")) for name in match.groups())


def count_lowercase_words(texts):
    return len(re.findall(r"\b[a-z]{3,}\b", " ".join(texts)))


@pytest.mark.skipif(not SAMPLE_DIRECTORY.exists(), reason="the public samples aren't in ../shared/data")
@pytest.mark.parametrize("sample", ["formats/fhir-bundle", "formats/ccda", "formats/hl7v2", "visits/aci-bench"])
def test_dry_run_removes_patient_names_and_keeps_clinical_text(sample):
    options = parse_import_options(
        Case, [], "utf-8", "", include=["restricted", "test"]
    )  # Two HL7 samples have labels.
    with read_path(SAMPLE_DIRECTORY / sample, Case, options) as session:
        cases = [case for case in session.records if not case.identity_only]
    names = {name.lower() for name in iter_patient_names(SAMPLE_DIRECTORY / sample) if name}

    stdout = run_fedbridge(
        "cases", "import", SAMPLE_DIRECTORY / sample, "--dry-run", "--json", "--include=restricted", "--include=test"
    ).stdout

    stored_texts = [" ".join(json.loads(line).values()) for line in stdout.splitlines()]
    for case, text in zip(cases, stored_texts, strict=True):
        # Check only this patient's names: another may be called White, and "white count" must be kept.
        own_names = names & set(re.findall(r"\w+", " ".join(case.identifiers).lower()))
        assert own_names or sample == "visits/aci-bench"  # Some of those visits contain no name.
        assert not own_names & set(re.findall(r"\w+", text.lower()))
    assert count_lowercase_words(stored_texts) > 0.99 * count_lowercase_words(
        f"{case.question} {case.answer} {case.text}" for case in cases
    )
