"""Create homes and backups with an earlier release, and record what that release reports about them.

To cover another stored format, create its data in `create_snapshot`, record the expected value in `Snapshot`, and add a
test to test_stored_data.py. That test then runs for every release and every way of upgrading.
"""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from upgrade.consortium import HOSPITALS, PORT_NAMES, SERVICES, Consortium, find_free_ports, get_command_group
from upgrade.sample_data import DOCUMENTS, get_patient_id, write_cases, write_documents

BACKED_UP_SERVICES = [service for service in SERVICES if service != "gateway"]
WITHDRAWN_DOCUMENT = {"gout": "Gout is a form of arthritis. The symptoms of gout are a red, hot and swollen joint."}
ERASED_PATIENT_COUNT = 3  # all at north


@dataclass
class Snapshot:
    """The files that a release wrote, and the values that they must yield after an upgrade."""

    directory: Path
    base_model: Path
    first_port: int

    keys: dict = field(default_factory=dict)
    """By service, then "valid" or "revoked"."""
    invitations: dict = field(default_factory=dict)
    """By state: "used", "open" or "revoked"."""
    cases: dict = field(default_factory=dict)
    ledgers: dict = field(default_factory=dict)
    reads: dict = field(default_factory=dict)
    """Each of these three is by hospital."""
    documents: list = field(default_factory=list)
    releases: list = field(default_factory=list)
    status: dict = field(default_factory=dict)

    def open_consortium(self, with_homes=True):
        """Return a stopped consortium at the original paths and ports, with the release's homes or with none."""
        shutil.rmtree(working_directory := self.directory / "homes", ignore_errors=True)
        if with_homes:
            shutil.copytree(self.directory / "original-homes", working_directory, symlinks=True)
        return Consortium(working_directory, self.base_model, self.first_port)

    def get_backup(self, name):
        return self.directory / f"{name}.backup"

    def get_cases_file(self, hospital):
        return self.directory / f"{hospital}.jsonl"

    def get_export_directory(self, release_id):
        return self.directory / f"export-{release_id}"


def create_snapshot(installation, directory, base_model):
    snapshot = Snapshot(directory, base_model, find_free_ports(len(PORT_NAMES)))
    with snapshot.open_consortium(with_homes=False) as consortium:
        consortium.start_services(installation, "knowledge", "server", "gateway")
        _import_knowledge(consortium, snapshot)
        _enrol_hospitals(consortium, snapshot, installation)
        _create_keys(consortium, snapshot)
        consortium.wait_until_ready()
        consortium.train_round()
        consortium.run_command("north", "node", "backup", "--out", snapshot.get_backup("north-before-erasure"))
        _erase_patients(consortium)
        consortium.train_round()
        _record_expected_values(consortium, snapshot)
        for service in BACKED_UP_SERVICES:
            consortium.run_command(service, get_command_group(service), "backup", "--out", snapshot.get_backup(service))
    consortium.directory.rename(directory / "original-homes")
    return snapshot


def _import_knowledge(consortium, snapshot):
    documents_file = write_documents(snapshot.directory / "documents.jsonl", DOCUMENTS | WITHDRAWN_DOCUMENT)
    consortium.run_command("knowledge", "knowledge", "import", documents_file)
    consortium.run_command("knowledge", "knowledge", "remove", *WITHDRAWN_DOCUMENT)


def _enrol_hospitals(consortium, snapshot, installation):
    for hospital in HOSPITALS:
        snapshot.invitations["used"] = invitation = consortium.run_command("server", "hospitals", "invite", hospital)
        installation.run_command("node", "join", invitation, "--home", consortium.get_home(hospital))
    consortium.start_services(installation, *HOSPITALS)
    for state in ("open", "revoked"):
        snapshot.invitations[state] = consortium.run_command("server", "hospitals", "invite", f"{state}-invitee")
    consortium.run_command("server", "hospitals", "revoke", "revoked-invitee")
    for hospital in HOSPITALS:
        consortium.run_command(hospital, "cases", "import", write_cases(snapshot.get_cases_file(hospital), hospital))
        consortium.run_command(hospital, "node", "approve", "training", "questions")


def _create_keys(consortium, snapshot):
    for issuer, service in (("server", "gateway"), ("north", "north")):
        snapshot.keys[service] = {
            name: consortium.run_command(issuer, "keys", "create", name) for name in ("valid", "revoked")
        }
        consortium.run_command(issuer, "keys", "revoke", "revoked")


def _erase_patients(consortium):
    options = [f"--patient={get_patient_id('north', index)}" for index in range(ERASED_PATIENT_COUNT)]
    assert consortium.read_json("north", "cases", "erase", *options)["patients"] == ERASED_PATIENT_COUNT
    consortium.wait_until_ready()


def _record_expected_values(consortium, snapshot):
    for hospital in HOSPITALS:
        snapshot.cases[hospital] = consortium.read_json(hospital, "cases", "list")["entries"]
        snapshot.reads[hospital] = consortium.read_json(hospital, "node", "reads")["entries"]
        snapshot.ledgers[hospital] = consortium.read_json(hospital, "node", "ledger")["entries"]
    snapshot.documents = consortium.read_json("knowledge", "knowledge", "list")
    snapshot.releases = consortium.read_json("server", "releases", "list")["releases"]
    snapshot.status = consortium.get_status()
    assert [entry["outcome"] for entry in snapshot.status["rounds"]] == ["released", "released"]
    for entry in snapshot.status["rounds"]:
        output_directory = snapshot.get_export_directory(entry["release"])
        consortium.run_command("server", "releases", "export", "--release", entry["release"], "--out", output_directory)
