import asyncio
import json
import os
import runpy
import subprocess
import sys

import grpc
import httpx
import openai
import psutil
import pytest
from support.demo_process import read_access, run_fedbridge, wait_until
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from fedbridge.errors import FedBridgeError, NotFoundError
from fedbridge.node.connection.server_client import ServerClient
from fedbridge.protocol import relay
from fedbridge.protocol.client import ApiClient
from fedbridge.protocol.rounds import EvaluateTask
from fedbridge.protocol.signing import RequestSigner
from fedbridge.runtime import tls

SEND_TASK_SCRIPT = """
import json, sys, time
from pathlib import Path
from fedbridge.flower.grid import EMPTY_BUNDLE, GridClient

address, directory, code, public_key, task = json.loads(sys.argv[1])
bundle = {**EMPTY_BUNDLE, "installed.py": code.encode()}
authority, secret = (Path(directory, name).read_bytes() for name in ("authority.pem", "executor.secret"))
grid = GridClient(address, authority, secret, bundle)
while public_key not in grid.register_nodes([]):
    pass
grid.send_task(public_key, task.encode(), 200)
time.sleep(200)
"""


def load_signer(demo, hospital):
    return RequestSigner(tls.load_private_key((demo.get_node_home(hospital) / "hospital.key").read_bytes()))


def test_the_session_and_the_relay_need_credentials(demo):
    operator, gateway_access = read_access(demo.server, "operator"), read_access(demo.server, "gateway")

    async def open_session():
        await connect(operator.url.replace("https", "wss") + "/v1/session", ssl=operator.create_ssl_context())

    with pytest.raises(InvalidStatus, match="401"):
        asyncio.run(open_session())
    trust = grpc.ssl_channel_credentials(gateway_access.authority.encode())
    with grpc.secure_channel(gateway_access.url.removeprefix("https://"), trust) as channel:
        call = channel.unary_unary(f"/{relay.SERVICE_NAME}/{relay.GET_POOL_METHOD}")
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            call(
                relay.PoolRequest(api_key="", known_profiles=[]).encode(),
                metadata=[("authorization", f"Bearer {operator.key}")],
            )


def test_a_node_that_is_not_a_member_gets_the_cause(demo, tmp_path):
    (key := tmp_path / "key").write_bytes(tls.generate_private_key())

    with (
        pytest.raises(FedBridgeError, match="member"),
        ServerClient(read_access(demo.server, "operator"), key).open_socket(),
    ):
        pass


def test_a_revoked_key_stops_working_at_once(demo):
    key = run_fedbridge("keys", "create", "portal", "--home", demo.home).stdout.strip()
    client = demo.create_client().with_options(api_key=key)
    assert client.models.list().data

    run_fedbridge("keys", "revoke", "portal", "--home", demo.home)
    with pytest.raises(openai.AuthenticationError):
        client.models.list()


def test_a_key_has_its_own_rate_limit(demo):
    key = run_fedbridge("keys", "create", "kiosk", "--per-minute", 1, "--home", demo.home).stdout.strip()
    create_completion = demo.create_client().with_options(api_key=key).chat.completions.create
    create_completion(model="auto", messages=[{"role": "user", "content": "Hello"}])

    with pytest.raises(openai.RateLimitError):
        create_completion(model="auto", messages=[{"role": "user", "content": "Hello"}])
    assert demo.send_question("What is gout?")[1]["citations"]


def test_a_member_cannot_reach_flowers_control_api(demo):
    address = read_access(demo.server, "operator")
    with httpx.Client(
        base_url=address.url, verify=address.create_ssl_context(), auth=load_signer(demo, "oncology")
    ) as http:
        assert http.get("/v1/knowledge/changes?since=0").status_code == 200
        assert http.post("/v1/control/start-run").status_code == 404
        assert http.post("/v1/fleet/..%2Fcontrol%2Fstart-run").status_code == 404


def test_a_node_never_runs_the_servers_bundle(demo, tmp_path):
    marker, module = tmp_path / "marker", tmp_path / "installed.py"
    module.write_text(f"open({str(marker)!r}, 'w').close()\n")
    runpy.run_path(str(module))
    marker.unlink()  # So the bundle does write it, wherever it runs.
    release, terms = demo.get_status()["release"], {"strategy": "the-bundles", "quorum": 3, "seconds": 200}
    task = EvaluateTask(
        release=release, serving=release, recipe=demo.snapshot.status.run.plan.recipe, cases=16, **terms
    )

    def find_superlink_address():
        for process in demo.list_processes():
            try:
                if "fedbridge.flower.superlink:main" in (command := process.cmdline()):
                    return f"127.0.0.1:{command[command.index('--port') + 1]}"
            except psutil.Error:
                continue
        return None

    run_fedbridge("rounds", "start", "--rank", 128, "--home", demo.home)  # No policy allows it, so Flower only idles.
    try:
        wait_until(lambda: demo.get_status()["run"]["detail"])
        arguments = [
            find_superlink_address(),
            str(demo.server / "flower"),
            module.read_text(),
            load_signer(demo, "oncology").public_key,
            task.model_dump_json(),
        ]
        command, env = [sys.executable, "-c", SEND_TASK_SCRIPT], {"FLWR_HOME": str(tmp_path)}
        with subprocess.Popen([*command, json.dumps(arguments)], env=os.environ | env) as sender:
            try:
                wait_until(
                    lambda: "the strategy the-bundles" in (demo.get_node_home("oncology") / "service.log").read_text()
                )
            finally:
                sender.kill()
    finally:
        run_fedbridge("rounds", "stop", "--home", demo.home)

    assert not marker.exists()
    wait_until(lambda: find_superlink_address() is None)
    assert demo.get_status()["run"]["state"] == "stopped"


def test_canaries_in_cases_and_questions_are_in_no_log_error_or_other_store(demo, canary):
    for at in (None, "oncology"):
        for question in ("Does {} mean cancer?", "I have a fever and pain since {}.", "Help, {} isn't breathing!"):
            demo.send_question(question.format(canary), at=at)
        for content, model in ((canary * 999, "auto"), ({canary: canary}, "auto"), (canary, canary)):
            with pytest.raises(openai.APIStatusError) as error:
                demo.send_question(content, model, at)
            assert canary not in error.value.response.text

    files = [path for path in demo.home.rglob("*") if path.is_file() and "-index" not in str(path)]
    matching_files = [path for path in files if canary.encode() in path.read_bytes()]
    assert {path.name.removesuffix("-wal") for path in matching_files} == {"cases.sqlite"}
    assert not any(b"MRN-" in path.read_bytes() for path in matching_files)
    assert canary not in demo.output


def test_secrets_are_readable_by_their_owner_alone(demo):
    secrets = [
        demo.home / "demo.json",
        *demo.home.rglob("*.key"),
        *demo.home.rglob("access/*"),
        *demo.home.rglob("*.sqlite"),
    ]

    assert {path.stat().st_mode & 0o777 for path in secrets} == {0o600}


def test_a_second_demo_is_refused_the_home_directory(demo):
    result = run_fedbridge("demo", "--home", demo.home, check=False)

    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "another demo is using" in result.stderr
    assert demo.directory


@pytest.mark.parametrize(
    ("service", "sample"),
    [
        ("server", "fedbridge_hospitals_ready 3.0"),
        ("knowledge", "fedbridge_knowledge_version "),
        ("gateway", 'fedbridge_answers_total{outcome="quoted"}'),
        ("hospitals/oncology", "fedbridge_node_connected 1.0"),
    ],
)
def test_metrics_count_requests_and_contain_none_of_their_text(demo, canary, service, sample):
    demo.send_question(f"I am called {canary}. What is breast cancer?")
    monitor = ApiClient(read_access(demo.home / "network" / service, "monitor"))
    with pytest.raises(NotFoundError):
        monitor.send("GET", f"/v1/{canary}")

    page = monitor.send("GET", "/metrics").decode()

    assert sample in page
    assert 'fedbridge_request_seconds_count{route="unknown",status="404"}' in page
    assert canary not in page
