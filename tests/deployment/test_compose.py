"""The real images under docker-compose.yml. Each test starts and leaves the shared network trained and idle."""

import json
import os
import re
import threading

import httpx
import pytest
from support.containers import (
    get_container_address,
    inspect_container,
    read_logs,
    run_command,
    send_question,
    try_command,
)
from support.demo_process import find_free_ports, wait_until

HOSPITALS = [f"hospital-{n}" for n in range(1, int(os.environ.get("TEST_HOSPITALS", "3")) + 1)]
SERVICES = ["server", "knowledge", "gateway", *HOSPITALS]
PROJECT = "fedbridge-test"
UNITS = {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
CONNECT_SCRIPT = (
    "import socket, sys; s = socket.socket(); s.settimeout(2); print(s.connect_ex((sys.argv[1], int(sys.argv[2]))))"
)


class Compose:
    def __init__(self, project, files, **variables):
        self._project, self.variables = project, variables
        self._command = ["docker", "compose", "--project-name", project, *(f"--file={file}" for file in files)]

    def __call__(self, *arguments):
        return run_command(*self._command, *arguments, env=os.environ | self.variables)

    def get_container_name(self, service):
        return f"{self._project}-{service}-1"

    def run_inside(self, service, *command):
        return run_command("docker", "exec", self.get_container_name(service), *command)

    def start_services(self):
        try:
            self("up", "--no-build", "--wait", "--wait-timeout=600")
        except AssertionError:
            print(self("logs", "--tail=30"))
            raise

    def can_connect(self, service, host, port):
        return self.run_inside(service, "python", "-c", CONNECT_SCRIPT, host, port).strip() == "0"

    def get_status(self):
        return json.loads(self.run_inside("server", "fedbridge", "status", "--json"))

    def read_gateway_access(self):
        """Return the gateway's address and key, as the demo prints them."""
        return re.search(r"client at (\S+), with the key (\S+)", read_logs(self.get_container_name("demo"))).groups()


def wait_for_demo(compose):
    demo = compose.get_container_name("demo")
    wait_until(lambda: "Ask more" in read_logs(demo) or not inspect_container(demo)["State"]["Running"], timeout=900)


def measure_memory():
    lines = try_command("docker", "stats", "--no-stream", "--format", "{{.Name}} {{.MemUsage}}").stdout
    return sum(float(size) * UNITS[unit] for size, unit in re.findall(rf"{PROJECT}-\S+ ([\d.]+)(\w+)", lines))


@pytest.fixture(scope="module")
def compose(models):
    files = {10: [], 3: ["compose/three-hospitals.yml"]}[len(HOSPITALS)]
    ports = {"PORT": str(first := find_free_ports()), "CONSOLE_PORT": str(first + 1)}
    compose = Compose(PROJECT, ["docker-compose.yml", *files], MODELS=models, ROUNDS="1", **ports)
    compose("down", "--volumes")
    peak, finished = 0, threading.Event()

    def track_peak_memory():
        nonlocal peak
        while not finished.wait(2):
            peak = max(peak, measure_memory())

    threading.Thread(target=track_peak_memory, daemon=True).start()
    try:
        compose.start_services()
        wait_for_demo(compose)
        yield compose
    finally:
        finished.set()
        compose("down", "--volumes")
    print(f"\nPeak memory with {len(HOSPITALS)} hospitals, by docker stats: {peak / 1e9:.2f} GB")


@pytest.fixture
def idle_run(compose):
    """A run that no site policy allows, so Flower is running and nothing trains."""
    compose.run_inside("server", "fedbridge", "rounds", "start", "--rank", "128")
    yield
    compose.run_inside("server", "fedbridge", "rounds", "stop")


@pytest.mark.usefixtures("idle_run")
def test_flowers_control_api_is_unreachable_from_every_node(compose):
    def find_superlink_port():
        match = re.search(
            r"superlink:main .*--port (\d+)", run_command("docker", "top", compose.get_container_name("server"))
        )
        return match and compose.can_connect("server", "127.0.0.1", match[1]) and match[1]

    port = wait_until(find_superlink_port)
    post = "import httpx, sys; print(httpx.post('https://server:8701/v1/control/list-nodes', verify=False).status_code)"

    assert not [hospital for hospital in HOSPITALS if compose.can_connect(hospital, "server", port)]
    assert compose.run_inside("hospital-1", "python", "-c", post).strip() == "404"
    assert compose.can_connect("server", "127.0.0.1", port)  # It was listening throughout.


def test_a_hospital_reaches_the_server_and_nothing_else(compose):
    others = [
        (get_container_address(compose.get_container_name(name)), port)
        for name, port in [("hospital-2", 8704), ("knowledge", 8703)]
    ]

    assert compose.can_connect("hospital-1", "server", 8701)
    for other in others:
        assert compose.can_connect("server", *other)
        assert not compose.can_connect("hospital-1", *other)


def test_hospitals_share_no_volume_that_one_can_write_to(compose):
    mounts = [
        mount for hospital in HOSPITALS for mount in inspect_container(compose.get_container_name(hospital))["Mounts"]
    ]
    written = [mount["Source"] for mount in mounts if mount["RW"]]

    assert len(written) == len(HOSPITALS)
    assert all([mount["Source"] for mount in mounts].count(source) == 1 for source in written)


@pytest.mark.parametrize("service", SERVICES[:4])
def test_a_service_is_confined_and_holds_only_what_it_needs(compose, service):
    container = inspect_container(compose.get_container_name(service))
    has_torch = "from importlib.util import find_spec; print(bool(find_spec('torch')))"
    published = [binding["HostIp"] for port in container["NetworkSettings"]["Ports"].values() for binding in port or ()]

    assert compose.run_inside(service, "id", "-u").strip() == "10001"
    assert container["HostConfig"]["ReadonlyRootfs"]
    assert container["State"]["Health"]["Status"] == "healthy"
    assert compose.run_inside(service, "python", "-c", has_torch).strip() == str(service in HOSPITALS)
    assert published == (["127.0.0.1"] if service in ("gateway", "server") else [])


def test_a_round_finishes_and_the_gateway_gives_a_cited_answer(compose):
    demo = compose.get_container_name("demo")
    status, answer = compose.get_status(), send_question(*compose.read_gateway_access())
    assert [part["stage"] for part in status["rounds"][0]["parts"].values()] == ["done"] * len(HOSPITALS), read_logs(
        demo
    )
    assert (answer["release"], answer["route"]["hospital"]) == (status["release"], "oncology")
    for hospital in HOSPITALS:
        assert "Sources" in compose.run_inside(hospital, "fedbridge", "ask", "What is asthma?")


def test_the_demos_links_sign_in_to_the_published_pages(compose):
    links = re.findall(r"(http://\S+/)#link=(\S+)", read_logs(compose.get_container_name("demo")))[:2]

    for (url, login_token), role, path in zip(links, ("patient", "operator"), ("v1/models", "v1/status"), strict=True):
        with httpx.Client(base_url=url, headers={"x-fedbridge-role": role}) as browser:
            assert browser.get("").is_success and browser.get("static/main.js").is_success
            browser.post("sign-in", json={"secret": login_token}).raise_for_status()
            assert browser.get(path).is_success


@pytest.mark.parametrize("service", ["server", "hospital-1"])
def test_an_image_for_staff_can_use_single_sign_on(compose, service):
    assert (
        compose.run_inside(service, "python", "-c", "from fedbridge.web.auth import oidc; print('it can')")
        == "it can\n"
    )


def test_services_stop_cleanly_and_lose_nothing(compose):
    before, access = compose.get_status(), compose.read_gateway_access()

    compose("stop")
    for service in SERVICES:
        lines = [json.loads(line) for line in read_logs(compose.get_container_name(service)).splitlines()]
        assert inspect_container(compose.get_container_name(service))["State"]["ExitCode"] == 0
        assert "stopped" in [line["message"] for line in lines]
    compose("down")
    compose.start_services()
    wait_for_demo(compose)

    assert compose.read_gateway_access() == access
    assert compose.get_status() == before
    assert send_question(*access)["release"] == before["release"]


def test_a_real_hospital_needs_only_its_invitation_and_only_once(compose, models, tmp_path):
    (network_override := tmp_path / "near.yml").write_text(
        f"networks: {{default: {{external: true, name: {PROJECT}_consortium}}}}"
    )
    invitation = compose.run_inside("server", "fedbridge", "hospitals", "invite", "st-elsewhere").strip()
    files = ["services/hospital-node/docker-compose.yml", network_override]
    real = Compose(
        f"{PROJECT}-real", files, MODELS=models, PORT=str(find_free_ports()), FEDBRIDGE_INVITATION=invitation
    )
    try:
        for _ in range(2):
            real.start_services()
            wait_until(lambda: {h["name"]: h["ready"] for h in compose.get_status()["hospitals"]}["st-elsewhere"])
            real("down")
    finally:
        real("down", "--volumes")
        compose.run_inside("server", "fedbridge", "hospitals", "revoke", "st-elsewhere")


def test_too_little_memory_is_reported_first(compose):
    image = inspect_container(compose.get_container_name("setup"))["Config"]["Image"]

    refused = try_command(
        "docker", "run", "--rm", "--network=none", "--memory=2g", image, "fedbridge", "simulation", "check"
    )

    assert refused.returncode == 2
    assert "10 hospitals need 7.0 GB of memory, and there is 2.1 GB" in refused.stderr


@pytest.mark.parametrize(
    ("files", "service", "setting"),
    [
        (["docker-compose.yml", "compose/gpu.yml"], "hospital-1", "FEDBRIDGE_VLLM_URL"),
        (["docker-compose.yml", "compose/hospital-pages.yml"], "hospital-1", "FEDBRIDGE_PAGES_URL"),
        (["docker-compose.yml", "compose/own-data.yml"], "demo", "DEMO_CASES"),
        (["services/hospital-node/docker-compose.yml", "services/hospital-node/gpu.yml"], "node", "FEDBRIDGE_DEVICE"),
    ],
)
def test_an_override_adds_to_a_service_and_keeps_the_rest(files, service, setting):
    def resolve_service(files):
        compose = Compose(PROJECT, files, CASES="./cases.jsonl", KNOWLEDGE="./knowledge.jsonl")
        return json.loads(compose("config", "--format=json"))["services"][service]

    plain, overridden = resolve_service(files[:1]), resolve_service(files)

    assert overridden["environment"].keys() >= {setting, *plain["environment"]}
    assert all(volume in overridden["volumes"] for volume in plain["volumes"])
