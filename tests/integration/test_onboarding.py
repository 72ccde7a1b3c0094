"""A hospital that has only notes joins from behind its proxy, with the commands in the docs."""

import hashlib
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import httpx
import pytest
from support.demo_process import COMMAND, find_free_ports, run_fedbridge, wait_until
from support.network_fixtures import roll_back_to_snapshot
from support.proxy import HOST, Proxy

from fedbridge.models import hub
from fedbridge.protocol.access import ServiceAccess, get_access_path
from fedbridge.simulation import inputs

DOCS = Path(__file__).parents[2] / "docs" / "hospital.md"
QUESTION = "What are the symptoms of asthma?"
FETCH_TAGGER_SCRIPT = """
from pathlib import Path
from fedbridge.models.hub import TAGGER, ModelSource
from fedbridge.node.connection import membership
from fedbridge.node.connection.server_client import ServerClient
from fedbridge.node.settings import NodeSettings

home = Path("node")
server = membership.load_or_join(NodeSettings.from_home(home)).server
print(ModelSource(ServerClient(server, membership.ensure_key_file(home)).fetch_model).fetch_classifier(TAGGER))
"""


def make_note(number, case):
    return (
        f"Patient: Marisol Quillfeather\nMRN: {7_000_000 + number}\n\nCHIEF COMPLAINT\n{case.question}\n\n"
        f"ASSESSMENT AND PLAN\n{case.answer} Review in the {make_canary(number)} clinic.\n"
    )


def make_canary(number):
    return "vorpal" + "".join("bcdfghjklm"[int(digit)] + "a" for digit in f"{number:02}")


class ProxiedHospital:
    def __init__(self, demo, directory):
        self.demo, self.directory, self.home, self.process = demo, directory, directory / "node", None
        self.proxy = Proxy(directory / "proxy", ServiceAccess.from_file(get_access_path(demo.server, "operator")))
        shutil.copy(self.proxy.bundle, directory / "site-ca.pem")
        (directory / "exports").mkdir()
        for number, case in enumerate(inputs.read_cases(None, None)[::12]):
            (directory / "exports" / f"{number}.txt").write_text(make_note(number, case))
        inherited = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        self.env = inherited | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HTTPS_PROXY": self.proxy.url,
            "HF_HUB_OFFLINE": "1",
            "FEDBRIDGE_HOME": str(self.home),
            "FEDBRIDGE_SERVER_URL": f"https://{HOST}",
            "FEDBRIDGE_PORT": str(find_free_ports()),
            "FEDBRIDGE_PASSPHRASE": "correct horse battery",
        }

    def try_shell(self, line, **env):
        return subprocess.run(
            ["bash", "-c", line], cwd=self.directory, env=self.env | env, capture_output=True, text=True, timeout=300
        )

    def run_shell(self, line, **env):
        result = self.try_shell(line, **env)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def run_json(self, line):
        return json.loads(self.run_shell(f"fedbridge {line} --json"))

    def start_node(self):
        with (self.directory / "log").open("a") as log:
            self.process = subprocess.Popen([*COMMAND, "node", "run"], env=self.env, stdout=log, stderr=log)
        wait_until(self.is_ready)

    def is_ready(self):
        assert self.process.poll() is None, (self.directory / "log").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{self.env['FEDBRIDGE_PORT']}/health/ready").is_success

    def stop_node(self):
        if self.process:
            self.process.terminate()
            self.process.wait(30)

    def wait_for_status(self):
        return wait_until(
            lambda: next((h for h in self.demo.get_status()["hospitals"] if h["name"] == "north" and h["online"]), None)
        )

    def wait_until_available(self):
        wait_until(
            lambda: not (status := self.wait_for_status())["excuse"] and status["answers"] and not status["indexing"]
        )

    def find_files_containing(self, content):
        return [path for path in self.home.rglob("*") if path.is_file() and content in path.read_bytes()]


def create_invitation(demo, name, *options):
    return run_fedbridge("hospitals", "invite", name, *options, "--home", demo.home).stdout.strip()


@pytest.fixture(scope="module")
def north(demo, tmp_path_factory):
    """A hospital that has run the docs' commands and trained one round. Every test leaves it running and approved."""
    north = ProxiedHospital(demo, tmp_path_factory.mktemp("north"))
    north.invitation, north.outputs = create_invitation(demo, "north"), {}
    commands = re.search(r"## Without containers.*?```sh\n(.*?)```", DOCS.read_text(), re.DOTALL)[1].splitlines()
    try:
        for line in commands:
            if line.startswith("fedbridge node run"):
                north.start_node()
            elif line.startswith("fedbridge "):
                if "approve" in line:
                    north.status_before_approval = north.wait_for_status()
                north.outputs[line.split()[2]] = north.run_shell(line, INVITATION=north.invitation)
        north.key = north.outputs["create"].strip()
        north.wait_until_available()
        run_fedbridge("rounds", "start", "--rounds", 1, "--rank", 0, "--examples", 400, "--home", demo.home)
        wait_until(lambda: demo.get_status()["run"]["state"] != "running")
        north.round = demo.get_status()["rounds"][-1]
        wait_until(lambda: north.wait_for_status()["release"] == demo.get_status()["release"])
        north.first_answer = demo.send_question(QUESTION, model="north")[1]
        # A restore shortens the ledger, so the capture is compared with the ledger as it is now.
        north.messages = list(north.proxy.list_messages())
        north.ledger = north.run_json("node ledger --verify")["entries"]
        yield north
    finally:
        north.stop_node()
        north.proxy.close()
        run_fedbridge("hospitals", "revoke", "north", "--home", demo.home)
        roll_back_to_snapshot(demo)


def test_the_doctor_gives_the_fix_for_a_proxy_that_is_not_configured(demo, tmp_path):
    hospital, invitation = ProxiedHospital(demo, tmp_path), create_invitation(demo, "south")

    def find_failures(**env):
        result = hospital.try_shell(f"fedbridge node doctor {invitation} --json", **env)
        assert result.returncode == 1
        return {check["check"]: check["detail"] for check in json.loads(result.stdout)["checks"] if not check["ok"]}

    untrusted = find_failures()
    unauthorized = find_failures(HTTPS_PROXY=hospital.proxy.url.replace("secret", "wrong"))
    hospital.proxy.close()
    run_fedbridge("hospitals", "revoke", "south", "--home", demo.home)

    assert "--ca-bundle" in untrusted["TLS inspection"] and "reachability" not in untrusted
    assert "user:password" in unauthorized["reachability"]


def test_the_docs_commands_lead_from_an_invitation_to_a_round_and_an_answer(north):
    before, losses = north.status_before_approval, north.round["parts"]["north"]["scores"]["test"]

    assert (before["answers"], before["training_cases"]) == (False, 0) and "hasn't approved" in before["excuse"]
    assert "a proxy re-signs TLS" in north.outputs["doctor"]
    assert "68 added" in north.outputs["import"] and "68 trainable" in north.outputs["import"]
    assert north.round["outcome"] == "released" and north.round["parts"]["north"]["weight"]
    assert max(losses["global"], losses["personal"]) < losses["base"]
    command = f"fedbridge ask '{QUESTION}' --url http://127.0.0.1:$FEDBRIDGE_PORT"
    assert "Sources" in north.run_shell(command, FEDBRIDGE_KEY=north.key)
    assert (north.first_answer["route"]["hospital"], north.first_answer["release"]) == ("north", north.round["release"])
    assert north.proxy.dropped


def test_no_identifier_is_stored(north):
    assert north.find_files_containing(make_canary(5).encode()) or north.find_files_containing(
        make_canary(6).encode()
    )  # One may have been erased.
    assert not north.find_files_containing(b"Quillfeather") and not north.find_files_containing(b"7000005")


def test_all_that_the_node_sent_holds_no_case_text_and_matches_the_ledger(north):
    sent, entries = north.messages, north.ledger

    digests = {entry["digest"] for entry in entries}
    direct_bodies = [body for path, body in sent if body and path in ("websocket", "/v1/enrol")]
    pushed = [body for path, body in sent if path == "/v1/fleet/push-object"]
    in_flower = [entry for entry in entries if entry["kind"] in ("adapter", "metrics")]
    assert not [path for path, body in sent if b"vorpal" in body or b"Quillfeather" in body]
    assert direct_bodies and {hashlib.sha256(body).hexdigest() for body in direct_bodies} <= digests
    assert sorted(entry["kind"] for entry in in_flower) == ["adapter", "metrics", "metrics"]
    for entry in in_flower:
        starts = (
            body[start : start + entry["size"]]
            for body in pushed
            for start in range(min(1_000, len(body) - entry["size"] + 1))
        )
        assert entry["digest"] in (hashlib.sha256(candidate).hexdigest() for candidate in starts)
    assert sum(map(len, pushed)) < sum(entry["size"] for entry in in_flower) + 4_000  # Flower's own envelopes.
    assert all(len(body) < 4_000 for path, body in sent if body not in direct_bodies + pushed)


def test_a_paused_node_answers_only_its_own_clinicians_and_records_what_they_read(demo, north):
    case = north.run_json("cases list --limit 1")["entries"][0]

    north.run_shell("fedbridge node pause")
    wait_until(lambda: north.wait_for_status()["excuse"] == "it is paused")

    with pytest.raises(Exception, match="no hospital with that model is online"):
        demo.send_question(QUESTION, model="north")
    request = {"model": "auto", "messages": [{"role": "user", "content": case["question"]}]}
    url, key = f"http://127.0.0.1:{north.env['FEDBRIDGE_PORT']}/v1/chat/completions", f"Bearer {north.key}"
    citations = httpx.post(url, json=request, headers={"authorization": key}, timeout=60).json()["fedbridge"][
        "citations"
    ]
    reads = {(read["reader"], read["how"], read["case_id"]) for read in north.run_json("node reads")["entries"]}
    cited = {("dr-name", "answer", c["document_id"]) for c in citations if c["kind"] == "case"}
    assert cited and reads >= cited | {("administrator", "list", case["id"])}
    assert "Training: approved\n" in north.run_shell("fedbridge node resume")
    north.wait_until_available()


def test_an_audit_reports_on_canaries_and_sends_nothing(north):
    exposures = north.run_json("node audit --examples 8")["exposures"]

    assert [(e["repeats"], e["canaries"]) for e in exposures] == [(0, 4), (1, 4), (4, 4), (16, 4)]
    assert [entry["kind"] for entry in north.run_json("node ledger")["entries"]].count("adapter") == 1
    assert not north.find_files_containing(b"door code")


def test_an_erased_patient_leaves_no_trace_and_no_import_or_restore_brings_them_back(north):
    number = check_erasure(north)
    check_restore_over_home(north, number)
    check_restore_after_disk_loss(north, number)


def check_erasure(north):
    """Back up, erase a patient who was trained on, and return the index of their note."""
    north.run_shell("fedbridge node backup --out before.backup")
    with closing(sqlite3.connect(north.home / "cases.sqlite")) as database:
        database.execute("ATTACH ? AS history", [str(north.home / "history.sqlite")])
        text, vector = database.execute("SELECT note, vector FROM cases JOIN history.taught USING (patient)").fetchone()
    (number,) = (index for index in range(68) if make_canary(index) in text)
    canary = make_canary(number).encode()
    assert any("case-index" in str(path) for path in north.find_files_containing(vector)) and list(
        north.home.rglob("own.*")
    )

    result = north.run_json(f"cases erase --patient 000{7_000_000 + number}")
    shutil.copytree(north.directory / "exports", north.directory / "next-night")
    reimport = north.run_json("cases import next-night")

    assert (result["patients"], result["cases"], result["rounds"]) == (1, 1, [north.round["number"]])
    assert [release["release"] for release in result["releases"]] == [north.round["release"]]
    assert not north.find_files_containing(canary) and not north.find_files_containing(vector)
    assert not [*north.home.rglob("own.*"), *north.home.rglob("personal"), *north.home.glob("latest/*")]
    assert (reimport["added"], reimport["unchanged"], reimport["erased"]) == (0, 67, 1)
    assert canary not in (north.directory / "before.backup").read_bytes()
    wait_until(north.is_ready)
    return number


def check_restore_over_home(north, number):
    canary, link = make_canary(number), north.run_json("node ledger")["entries"][-1]["chain"]
    north.stop_node()
    north.run_shell("fedbridge node restore before.backup --replace")
    north.start_node()

    assert (
        not north.find_files_containing(canary.encode())
        and len(north.run_json("cases list --limit 99")["entries"]) == 67
    )
    north.run_shell(f"fedbridge node ledger --anchor {link}")


def check_restore_after_disk_loss(north, number):
    north.stop_node()
    shutil.rmtree(north.home)  # The disk is lost, and the list of erasures with it.
    assert "would let in administrator" in north.try_shell("fedbridge node restore before.backup").stderr
    north.run_shell("fedbridge node restore before.backup --none-revoked")
    north.start_node()

    wait_until(lambda: "approve" in north.wait_for_status()["excuse"])
    north.run_shell("fedbridge node approve training questions")
    wait_until(lambda: "has patients to erase again" in north.wait_for_status()["excuse"])
    assert "withheld" in north.try_shell("fedbridge cases list").stderr
    north.run_shell(f"fedbridge cases erase --patient {7_000_000 + number}")
    north.wait_until_available()
    assert make_canary(number) not in north.run_shell("fedbridge cases list --limit 99 --json")


def test_a_model_comes_from_the_server_when_the_hub_is_unreachable(north, tmp_path):
    (north.directory / "fetch.py").write_text(FETCH_TAGGER_SCRIPT)
    caches = dict.fromkeys(("HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME"), str(tmp_path))

    relayed = Path(north.run_shell("python fetch.py", **caches).strip())

    published = hub.DEFAULT_SOURCE.fetch_classifier(hub.TAGGER)
    assert relayed.is_relative_to(tmp_path)
    assert (relayed / "config.json").read_bytes() == (published / "config.json").read_bytes()


def test_a_used_expired_or_revoked_invitation_fails_clearly(demo, north, tmp_path):
    expired, revoked = create_invitation(demo, "late", "--hours", 1e-9), create_invitation(demo, "unwanted")
    run_fedbridge("hospitals", "revoke", "unwanted", "--home", demo.home)

    for invitation, cause in (
        (north.invitation, "was used already"),
        (expired, "has expired"),
        (revoked, "was revoked"),
    ):
        result = run_fedbridge("node", "join", invitation, "--home", tmp_path, check=False)
        assert (result.returncode, result.stderr) == (
            2,
            f"fedbridge: this invitation {cause}; ask the operator for a new one\n",
        )


def test_a_revoked_hospital_is_disconnected_immediately_and_may_be_invited_again(demo, north):
    run_fedbridge("hospitals", "revoke", "north", "--home", demo.home)

    assert "north" not in [model.id for model in demo.create_client().models.list()]
    assert "was revoked" in north.try_shell("fedbridge node doctor").stdout
    wait_until(lambda: "was revoked" in (north.directory / "log").read_text())
    assert north.is_ready()

    north.stop_node()
    north.run_shell(f"fedbridge node join {create_invitation(demo, 'north')}")
    assert "north" in [hospital["name"] for hospital in demo.get_status()["hospitals"]]
    north.start_node()
    north.wait_until_available()
