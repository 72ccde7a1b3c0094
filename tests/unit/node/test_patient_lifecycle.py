"""Imports, erasures, backups and restores, through the real readers, stores and erasure receipts."""

import base64
import io
import json
import tempfile
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import MagicMock

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from fedbridge.client.case_store import CaseStore
from fedbridge.client.erasure_planner import ErasurePlanner
from fedbridge.client.secret import load_secret
from fedbridge.client.training_history import TrainingHistory
from fedbridge.ingest.import_session import read_path
from fedbridge.ingest.options import ImportOptions
from fedbridge.node.admin.erasure import PatientEraser
from fedbridge.node.approval_store import ApprovalStore
from fedbridge.node.backup import LAYOUT
from fedbridge.node.sync.erasure_sync import ErasureSync, ReceiptExchange
from fedbridge.node.tasks.training_lock import TrainingLock
from fedbridge.privacy.ledger import Ledger
from fedbridge.protocol.members import EnrolmentRequest, ErasureReceipt
from fedbridge.protocol.node_admin import ErasureRequest
from fedbridge.protocol.signing import RequestSigner
from fedbridge.records import Case
from fedbridge.runtime import backup, tls
from fedbridge.server.member_store import MemberStore

PASSPHRASE = "twelve characters"


@pytest.fixture(autouse=True)
def use_fast_key_derivation(monkeypatch):
    scrypt = backup.Scrypt
    monkeypatch.setattr(backup, "Scrypt", lambda salt, **parameters: scrypt(salt, **parameters | {"n": 2}))


class Hospital:
    """A node's stores under `directory`, and a server's member store that it exchanges receipts with."""

    def __init__(self, directory):
        self.directory = directory
        self.members = MemberStore(directory / "server")
        token, signer = (
            self.members.create_invitation("north", 1),
            RequestSigner(tls.load_private_key(tls.generate_private_key())),
        )
        self.members.enrol_member(EnrolmentRequest(token=token, public_key=signer.public_key))
        self.home = Path(tempfile.mkdtemp(dir=directory))
        (self.home / LAYOUT.marker_file).touch()
        self.start_node()

    def start_node(self):
        secret = load_secret(self.home)
        self.cases, self.approvals = CaseStore(self.home, secret, None), ApprovalStore(self.home)
        self.client = MagicMock(cases=self.cases, history=TrainingHistory(self.home))
        node_settings = SimpleNamespace(home=self.home, vllm_folder=None)
        self.eraser = PatientEraser(node_settings, self.client, MagicMock(), MagicMock(), TrainingLock(), MagicMock())
        server = SimpleNamespace(
            send_erasure_receipt=lambda body: self.members.add_erasure_receipt(
                "north", ErasureReceipt.model_validate_json(body)
            ),
            fetch_erasure_receipts=partial(self.members.list_erasure_receipts, "north"),
        )
        self.connection = SimpleNamespace(state=None)
        receipts = ReceiptExchange(server, Ledger(self.home, "server"), secret)
        self.sync = ErasureSync(self.connection, receipts, self.approvals, self.cases, self.eraser)
        self.eraser.finish_erasure()
        self.sync_with_server()

    @property
    def is_withheld(self):
        return self.approvals.current.restored

    def sync_with_server(self):
        erasure_count = 0 if self.is_withheld else self.cases.erased.patient_count
        self.connection.state = self.members.update_erasure_count("north", erasure_count)
        self.sync.sync_erasures()

    def import_cases(self, records):
        self.cases.add_cases(records)
        self.eraser.finish_erasure()
        self.sync_with_server()

    def import_files(self, files, source):
        input_directory = Path(tempfile.mkdtemp(dir=self.directory))
        for name, content in files.items():
            (input_directory / name).write_text(content)
        with read_path(input_directory, Case, ImportOptions(source=source)) as session:
            assert not session.report.list_entries("failed")
            self.import_cases(list(session.records))

    def erase_patients(self, *numbers, **fields):
        report = self.eraser.erase_patients(ErasureRequest(patients=numbers, **fields))
        self.sync_with_server()
        return report

    def write_backup(self):
        backup.write_backup(LAYOUT, self.home, PASSPHRASE, output := io.BytesIO())
        return output.getvalue()

    def restore_backup(self, content, is_disk_lost=True):
        self.cases.database.close()
        if is_disk_lost:
            self.home = Path(tempfile.mkdtemp(dir=self.directory))
        backup.restore_backup(LAYOUT, self.home, PASSPHRASE, io.BytesIO(content), replace=True, revoked=())
        self.start_node()

    def approve_restore(self):
        self.sync.apply_receipts()
        self.approvals.update_approvals(restored=False)

    def list_notes(self):
        return sorted(case.note for case in self.cases.list_cases(0, 999))


@pytest.fixture
def hospital(tmp_path):
    hospital = Hospital(tmp_path)
    hospital.import_cases([Case(patient_id=f"770010{number}", text=f"note {number}") for number in range(3)])
    return hospital


def test_only_the_same_erasures_lift_the_hold(hospital):
    content = hospital.write_backup()
    hospital.erase_patients("7700100", "5500100")
    hospital.restore_backup(content)

    for number in ("7700190", "7700101", "7700100"):
        hospital.erase_patients(number)
        assert hospital.is_withheld
    hospital.erase_patients("5500100")

    assert (hospital.is_withheld, hospital.list_notes()) == (False, ["note 2"])


@pytest.mark.parametrize("is_erased_before_backup", [True, False])
def test_erasure_that_the_server_only_counted_must_predate_the_backup(hospital, is_erased_before_backup):
    content = hospital.write_backup()
    hospital.eraser.erase_patients(ErasureRequest(patients=["7700100"]))
    hospital.members.update_erasure_count("north", 1)  # All that a 0.1.0 node sends.
    hospital.restore_backup(hospital.write_backup() if is_erased_before_backup else content)

    hospital.erase_patients("7700190")
    hospital.sync_with_server()

    assert hospital.is_withheld != is_erased_before_backup


def test_server_stores_no_number_and_no_pseudonym(hospital):
    pseudonym = hospital.cases.list_cases(0, 1)[0].patient
    hospital.erase_patients("7700100")

    content = b"".join(path.read_bytes() for path in (hospital.directory / "server").iterdir())
    assert hospital.members.list_erasure_receipts("north", 0)
    assert not [text for text in (b"7700100", pseudonym.encode(), bytes.fromhex(pseudonym)) if text in content]


def test_erasure_reports_training_under_a_pseudonym_that_a_merge_replaced(hospital):
    hospital.client.history.record_patients([hospital.cases.list_cases(0, 9)[1].patient], round_number=4)
    hospital.import_cases([Case(identity_only=True, patient_id="7700100", merged_identifiers=[{"value": "7700101"}])])

    report = hospital.erase_patients("7700100")

    assert (report.cases, report.rounds) == (2, [4])
    hospital.client.releases.delete_local_adapters.assert_called_once()


class Chart(NamedTuple):
    """One record of a patient, before any merge."""

    system: str
    number: str
    key: str

    @property
    def has_shared_number(self):
        return self.number == "7700100"


CHARTS = [Chart("1.2.4", "7700100", "900"), *(Chart("1.2.3", f"770010{n}", f"90{n + 1}") for n in range(5))]


def format_fhir(chart, note_id, text, with_patient):
    """Each of these formatters returns {file name: content}, with a withdrawal if `text` is empty."""
    number = {"type": {"coding": [{"code": "MR"}]}, "system": f"urn:oid:{chart.system}", "value": chart.number}
    patient = {"resourceType": "Patient", "id": f"p{chart.key}", "identifier": [number]}
    document = {
        "resourceType": "DocumentReference",
        "id": note_id,
        "status": "current" if text else "entered-in-error",
        "subject": {"reference": f"Patient/p{chart.key}"},
        "content": [{"attachment": {"contentType": "text/plain", "data": base64.b64encode(text.encode()).decode()}}],
    }
    return {"export.ndjson": "\n".join(map(json.dumps, [patient, document] if with_patient else [document]))}


def format_table(chart, note_id, text, with_patient):
    notes = {"notes.csv": f"note_id,patient_id,text,deleted\n{note_id},{chart.key},{text},{not text}\n"}
    patients = {"patients.csv": f"patient_id,mrn,last_name\n{chart.key},{chart.number},Quomble\n"}
    return notes | patients if with_patient else notes


def format_hl7(chart, note_id, text, with_patient):
    event, content = ("T02", f"OBX|1|TX|||{text}\r") if text else ("T11", "")
    return {"feed.hl7": f"{format_hl7_header(f'MDM^{event}', chart)}TXA|1{'|' * 11}{note_id}\r{content}"}


def format_hl7_header(message_type, chart):
    return f"MSH|^~\\&|EHR|NORTH|||20260101||{message_type}|1|P|2.5\rPID|1||{format_hl7_number(chart)}\r"


def format_hl7_number(chart):
    return f"{chart.number}^^^&{chart.system}&ISO^MR"


@dataclass
class ExpectedState:
    """What a backup holds."""

    notes: dict = field(default_factory=dict)
    """Text by (source, formatter, chart, note id)."""
    links: set = field(default_factory=set)
    """The (formatter, chart) pairs whose patient record was imported."""
    merges: set = field(default_factory=set)


class PatientLifecycle(RuleBasedStateMachine):
    def __init__(self, directory):
        super().__init__()
        self.hospital = Hospital(Path(tempfile.mkdtemp(dir=directory)))
        self.state, self.erased, self.erased_links, self.backups = ExpectedState(), set(), set(), []
        self.note_count = 0

    @initialize()
    def write_first_backup(self):
        self.write_backup()

    @rule(
        chart=st.sampled_from(CHARTS),
        formatter=st.sampled_from([format_fhir, format_table, format_hl7]),
        source=st.sampled_from(["", "ward"]),
        note_id=st.sampled_from(["N1", "N2"]),
        is_incremental=st.booleans(),
    )
    def import_note(self, chart, formatter, source, note_id, is_incremental):
        if formatter is format_table and chart.has_shared_number:  # A table can't say which system's number it has.
            formatter = format_fhir
        self.send_record((source, formatter, chart, note_id), is_incremental, is_withdrawal=False)

    @precondition(lambda self: self.state.notes)
    @rule(data=st.data(), is_incremental=st.booleans(), is_withdrawal=st.booleans())
    def amend_or_withdraw_note(self, data, is_incremental, is_withdrawal):
        self.send_record(data.draw(st.sampled_from(list(self.state.notes))), is_incremental, is_withdrawal)

    @rule(charts=st.lists(st.sampled_from(CHARTS[1:]), min_size=2, max_size=2, unique=True))
    def merge_charts(self, charts):
        message = f"{format_hl7_header('ADT^A40', charts[0])}MRG|{format_hl7_number(charts[1])}\r"
        self.hospital.import_files({"merge.hl7": message}, "")
        self.state.merges.add(frozenset(charts))
        self.state.links |= {(format_hl7, chart) for chart in charts}

    @rule(chart=st.sampled_from(CHARTS))
    def erase_chart(self, chart):
        if self.can_erase(chart):
            self.send_erasure(chart)
            self.erased.add(chart)

    @rule()
    def write_backup(self):
        self.backups.append((self.hospital.write_backup(), deepcopy(self.state), set(self.erased)))

    @rule(data=st.data(), is_disk_lost=st.booleans(), is_repeated=st.booleans())
    def restore_backup(self, data, is_disk_lost, is_repeated):
        content, state, erased_at_backup = self.backups[data.draw(st.integers(0, len(self.backups) - 1))]
        self.state = deepcopy(state)
        self.hospital.restore_backup(content, is_disk_lost)
        if is_disk_lost and any(key[2] in self.erased - erased_at_backup for key in state.notes):
            self.hospital.erase_patients("5500100")
            assert self.hospital.is_withheld
        if self.hospital.is_withheld and is_repeated and all(map(self.can_erase, self.erased)):
            for chart in sorted(self.erased):
                self.send_erasure(chart)
            self.hospital.erase_patients("5500100")
            assert not self.hospital.is_withheld
        self.hospital.approve_restore()

    @invariant()
    def check_stored_notes(self):
        """No erased patient is stored, and every other patient has the latest version of each note."""
        self.erased = self.find_merged_charts(self.erased)
        self.erased_links |= {link for link in self.state.links if link[1] in self.erased}
        expected = [text for key, text in self.state.notes.items() if key[2] not in self.erased]
        assert self.hospital.list_notes() == sorted(expected)

    def send_record(self, key, is_incremental, is_withdrawal):
        source, formatter, chart, note_id = key
        self.note_count += 1
        text = "" if is_withdrawal else f"Cough on day {self.note_count}."
        with_patient = not (is_incremental and (formatter, chart) in self.state.links | self.erased_links)
        self.hospital.import_files(formatter(chart, note_id, text, with_patient), source)
        self.state.links.add((formatter, chart))
        for merged_chart in self.find_merged_charts({chart}):  # They are one patient, so an equal id is one record.
            self.state.notes.pop((source, formatter, merged_chart, note_id), None)
        if not is_withdrawal:
            self.state.notes[key] = text

    def find_merged_charts(self, charts):
        while new_charts := {chart for pair in self.state.merges if pair & charts for chart in pair} - charts:
            charts = charts | new_charts
        return charts

    def can_erase(self, chart):
        """A number that the node hasn't seen in `chart`'s system would stand for the other system's patient too."""
        return not chart.has_shared_number or any(link[1] == chart for link in self.state.links)

    def send_erasure(self, chart):
        request = ErasureRequest(patients=[chart.number])
        matches = ErasurePlanner(self.hospital.cases).describe_matches(request, ambiguous_only=True, with_text=False)
        candidates = [candidate for match in matches for candidate in match.candidates]
        pseudonyms = [candidate.pseudonym for candidate in candidates if chart.system in candidate.systems]
        self.hospital.erase_patients(chart.number, pseudonyms=pseudonyms)


def test_no_erased_patient_is_stored_and_no_other_patient_loses_a_case(tmp_path):
    run_state_machine_as_test(
        seed(15)(lambda: PatientLifecycle(tmp_path)),
        settings=settings(
            max_examples=10,
            stateful_step_count=30,
            deadline=None,
            database=None,
            phases=[Phase.generate],  # Shrinking takes minutes.
            suppress_health_check=list(HealthCheck),
        ),
    )


def test_erasure_applies_to_a_backup_that_has_the_number_without_its_system(tmp_path):
    hospital = Hospital(tmp_path)
    first_backup = hospital.write_backup()
    hospital.import_cases([Case(patient_id="7700100", text="From a table.")])
    second_backup = hospital.write_backup()
    hospital.restore_backup(first_backup, is_disk_lost=False)
    hospital.import_cases([Case(patient_identifiers=[{"value": "7700100", "system": "1.2.3"}], text="From a feed.")])
    hospital.erase_patients("7700100")

    hospital.restore_backup(second_backup, is_disk_lost=False)

    assert hospital.list_notes() == []
