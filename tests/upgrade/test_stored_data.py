"""The current code opens an earlier release's homes, and restores its backups, with all data intact."""

import pytest
from safetensors.numpy import load_file
from upgrade.consortium import HOSPITALS, SERVICES, get_command_group
from upgrade.installations import CURRENT
from upgrade.sample_data import CASE_COUNT
from upgrade.snapshot import BACKED_UP_SERVICES, ERASED_PATIENT_COUNT


def open_existing_homes(consortium, snapshot):
    consortium.start_services(CURRENT, *SERVICES)


def restore_into_empty_homes(consortium, snapshot):
    for service in BACKED_UP_SERVICES:
        options = ["--home", consortium.get_home(service), "--none-revoked"]
        CURRENT.run_command(get_command_group(service), "restore", snapshot.get_backup(service), *options)
    consortium.start_services(CURRENT, *SERVICES)
    for hospital in HOSPITALS:
        consortium.run_command(hospital, "node", "approve", "training", "questions")


def restore_over_existing_homes(consortium, snapshot):
    """north's backup predates the erasure, which the restore must repeat."""
    for service in BACKED_UP_SERVICES:
        backup = snapshot.get_backup("north-before-erasure" if service == "north" else service)
        options = ["--home", consortium.get_home(service), "--replace", "--none-revoked"]
        CURRENT.run_command(get_command_group(service), "restore", backup, *options)
    consortium.start_services(CURRENT, *SERVICES)


@pytest.fixture(
    scope="module",
    params=[
        open_existing_homes,
        restore_into_empty_homes,
        pytest.param(restore_over_existing_homes, marks=pytest.mark.slow),
    ],
)
def upgraded(request, snapshot):
    """A running consortium on the current code. `initial_status` is its status before any test has changed it."""
    with snapshot.open_consortium(with_homes=request.param is not restore_into_empty_homes) as consortium:
        request.param(consortium, snapshot)
        consortium.wait_until_ready()
        consortium.initial_status = consortium.get_status()
        yield consortium


def select_fields(actual, expected):
    """Return `actual` without the fields that `expected` lacks, since a later version may add fields."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {name: select_fields(actual[name], expected[name]) for name in expected if name in actual}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(select_fields, actual, expected, strict=True))
    return actual


def assert_preserved(actual, expected):
    assert expected
    assert select_fields(actual, expected) == expected


@pytest.mark.parametrize("hospital", HOSPITALS)
def test_cases_keep_their_text_pseudonyms_and_splits(upgraded, snapshot, hospital):
    assert_preserved(upgraded.read_json(hospital, "cases", "list")["entries"], snapshot.cases[hospital])


def test_a_repeated_import_skips_erased_patients_and_changes_no_case(upgraded, snapshot):
    counts = upgraded.read_json("north", "cases", "import", snapshot.get_cases_file("north"))

    assert (counts["erased"], counts["unchanged"]) == (ERASED_PATIENT_COUNT, CASE_COUNT - ERASED_PATIENT_COUNT)


@pytest.mark.parametrize("service", ["gateway", "north"])
def test_a_valid_key_gets_a_cited_answer(upgraded, snapshot, service):
    text, details = upgraded.ask_question(service, snapshot.keys[service]["valid"], "What are the symptoms of asthma?")

    assert "[1]" in text
    assert "asthma" in [citation["document_id"] for citation in details["citations"]]
    assert details["release"] == upgraded.get_status()["release"]


@pytest.mark.parametrize("service", ["gateway", "north"])
def test_a_revoked_key_is_rejected(upgraded, snapshot, service):
    assert upgraded.send_request(service, "GET", "/v1/models", snapshot.keys[service]["revoked"]).status_code == 401


def test_an_open_invitation_enrols_a_hospital(upgraded, snapshot, tmp_path):
    CURRENT.run_command("node", "join", snapshot.invitations["open"], "--home", tmp_path / "node")

    assert "open-invitee" in [hospital["name"] for hospital in upgraded.get_status()["hospitals"]]


@pytest.mark.parametrize("state", ["used", "revoked"])
def test_a_closed_invitation_is_rejected(upgraded, snapshot, tmp_path, state):
    arguments = ["node", "join", snapshot.invitations[state], "--home", tmp_path / "node"]

    assert state in CURRENT.run_command(*arguments, expected_status=2).stderr


@pytest.mark.parametrize("hospital", HOSPITALS)
def test_the_ledger_verifies_and_keeps_its_entries(upgraded, snapshot, hospital):
    expected = snapshot.ledgers[hospital]

    entries = upgraded.read_json(hospital, "node", "ledger", "--verify", "--anchor", expected[-1]["chain"])["entries"]

    assert_preserved(entries[: len(expected)], expected)


def test_the_read_log_keeps_its_entries(upgraded, snapshot):
    expected = snapshot.reads["north"]

    assert_preserved(upgraded.read_json("north", "node", "reads")["entries"][: len(expected)], expected)


def test_knowledge_keeps_its_documents_and_withdrawals(upgraded, snapshot):
    _, details = upgraded.ask_question("gateway", snapshot.keys["gateway"]["valid"], "What are the symptoms of gout?")

    assert_preserved(upgraded.read_json("knowledge", "knowledge", "list"), snapshot.documents)
    assert "gout" not in details["retrieved"]


def test_the_round_history_and_the_serving_release_are_unchanged(upgraded, snapshot):
    expected = {name: snapshot.status[name] for name in ("release", "head", "round", "base_model", "run", "rounds")}

    assert_preserved(upgraded.initial_status, expected)


def test_releases_keep_their_ids_and_adapters(upgraded, snapshot, tmp_path):
    def read_adapter(directory):
        return {name: array.tolist() for name, array in load_file(directory / "adapter_model.safetensors").items()}

    listed = {entry["id"]: entry for entry in upgraded.read_json("server", "releases", "list")["releases"]}

    for expected in snapshot.releases:
        assert_preserved(listed[expected["id"]] | {"state": None}, expected | {"state": None})
    for release_id in (entry["release"] for entry in snapshot.status["rounds"]):
        upgraded.run_command("server", "releases", "export", "--release", release_id, "--out", tmp_path / release_id)
        assert read_adapter(tmp_path / release_id) == read_adapter(snapshot.get_export_directory(release_id))


@pytest.mark.slow_after_restore
def test_training_continues_and_can_be_rolled_back_to_an_earlier_release(upgraded, snapshot):
    first_release = snapshot.status["rounds"][0]["release"]

    latest_round = upgraded.train_round()

    assert (latest_round["number"], latest_round["outcome"]) == (3, "released")
    upgraded.run_command("server", "releases", "rollback", first_release)
    upgraded.wait_until_ready()
    assert upgraded.get_status()["release"] == first_release
