"""Links, sessions and cookies, without a browser."""

import os
import re
import subprocess
from contextlib import suppress

import httpx
import pytest
import typer
from support.browser import create_page_client
from support.demo_process import COMMAND, find_free_ports, read_access, run_fedbridge, wait_until
from typer.testing import CliRunner

from fedbridge.cli import keys
from fedbridge.protocol.access import ServiceAccess


@pytest.fixture(scope="module")
def gateway(demo):
    return read_access(demo.gateway, "patient")


@pytest.fixture(scope="module")
def replica(demo, gateway, tmp_path_factory):
    """A second gateway with the same public address, as behind a load balancer."""
    address = ServiceAccess(url=f"http://127.0.0.1:{(port := find_free_ports())}")
    variables = {"PORT": port, "PUBLIC_URL": gateway.url, "SERVER_ACCESS": demo.server / "access" / "gateway.json"}
    env = os.environ | {f"FEDBRIDGE_{name}": str(value) for name, value in variables.items()}

    def is_ready():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"{address.url}/health/ready", timeout=60).is_success

    with subprocess.Popen(
        [*COMMAND, "gateway", "run", "--home", tmp_path_factory.mktemp("replica")], env=env
    ) as process:
        try:
            wait_until(is_ready)
            yield address
        finally:
            process.terminate()


def create_link(address, key=None, **options):
    reply = httpx.post(
        f"{address.url}/v1/links", headers={"authorization": f"Bearer {key or address.key}"}, json=options
    )
    return {"secret": reply.raise_for_status().json()["url"].partition("#link=")[2]}


def test_a_link_signs_in_once_and_the_session_is_valid_on_every_replica(gateway, replica):
    link = create_link(gateway)

    with create_page_client(replica, "patient") as page, create_page_client(gateway, "patient") as other:
        assert page.post("/sign-in", json=link).is_success
        assert other.post("/sign-in", json=link).status_code == 401
        other.cookies = page.cookies
        assert other.get("/v1/models").is_success
        assert page.delete("/sign-in").is_success
        assert other.get("/v1/models").status_code == 401  # It still has the cookie, and the session is over.


def test_a_link_expires(gateway):
    with create_page_client(gateway, "patient") as page:
        response = page.post("/sign-in", json=create_link(gateway, minutes=1e-9))

    assert response.status_code == 401 and "has expired" in response.text


def test_revoking_a_key_ends_its_sessions_and_links_and_no_others(demo, gateway):
    key = run_fedbridge("keys", "create", "my-portal", "--home", demo.home).stdout.strip()
    unused = create_link(gateway, key)

    with create_page_client(gateway, "patient") as page, create_page_client(gateway, "patient") as other:
        page.post("/sign-in", json=create_link(gateway, key)).raise_for_status()
        other.post("/sign-in", json=create_link(gateway)).raise_for_status()
        run_fedbridge("keys", "revoke", "my-portal", "--home", demo.home)

        assert page.get("/v1/models").status_code == page.post("/sign-in", json=unused).status_code == 401
        assert page.get("/sign-in").json()["person"] is None
        assert other.get("/v1/models").is_success


def test_a_gateway_opens_no_session_for_an_operators_key_or_link(demo, gateway):
    operator = read_access(demo.server, "operator")
    link = re.search(r"console +\S+#link=(\S+)", demo.output)[1]

    with create_page_client(gateway, "patient") as page, create_page_client(operator, "operator") as console:
        assert [page.post("/sign-in", json={"secret": s}).status_code for s in (operator.key, link)] == [401, 401]
        assert console.post("/sign-in", json={"secret": link}).is_success


def test_another_site_can_neither_use_a_session_nor_plant_one(demo):
    """It can make a browser send the cookie at most. A header of its own needs a preflight, which fails."""
    node = read_access(demo.get_node_home("general-1"), "administrator")
    with create_page_client(node, "administrator") as page:
        cookie = page.post("/sign-in", json={"secret": node.key}).headers["set-cookie"]
        del page.headers["x-fedbridge-role"]
        preflight_headers = {"origin": "https://elsewhere.example", "access-control-request-method": "POST"}

        assert "HttpOnly" in cookie and "SameSite=strict" in cookie
        assert page.post("/v1/switches", json={"paused": True}).status_code == 401
        assert page.get("/v1/cases").status_code == page.delete("/sign-in").status_code == 401
        assert page.post("/sign-in", json={"secret": node.key}).status_code == 401
        assert "access-control-allow-origin" not in page.options("/v1/switches", headers=preflight_headers).headers


def test_a_page_that_is_not_signed_in_learns_nothing_and_a_browser_keeps_no_reply(demo):
    with create_page_client(read_access(demo.get_node_home("oncology"), "clinician"), "clinician") as page:
        replies = [page.get(path) for path in ("/", "/console", "/sign-in")]

        assert not any("oncology" in reply.text for reply in replies)
        assert {reply.headers["cache-control"] for reply in replies} == {"no-store"}
        assert page.get("/static/..%2Fpages.py").status_code == 404


def test_no_login_or_session_token_is_stored_or_logged(demo, gateway):
    with create_page_client(gateway, "patient") as page:
        (token,) = page.post("/sign-in", json=(used := create_link(gateway))).cookies.values()
    secrets = [secret.encode() for secret in (token, used["secret"], create_link(gateway)["secret"])]

    files = [path for home in (demo.server, demo.gateway) for path in home.iterdir() if path.is_file()]

    assert {"keys.sqlite", "service.log"} <= {path.name for path in files}
    assert not [path for path in files for secret in secrets if secret in path.read_bytes()]


def test_the_link_command_signs_in_as_the_home_directorys_key(demo):
    (command := typer.Typer()).command()(keys.create_link)
    home = demo.get_node_home("general-2")

    url, _, login_token = CliRunner().invoke(command, ["--home", str(home)]).stdout.strip().partition("#link=")

    with create_page_client(node := read_access(home, "administrator"), "administrator") as page:
        page.post("/sign-in", json={"secret": login_token})
        assert url == f"{node.url}/console"
        assert page.get("/sign-in").json()["person"] == {"name": "administrator", "role": "administrator"}
