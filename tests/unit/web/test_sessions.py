"""Browser sessions, their cookies and their settings."""

import asyncio
import subprocess
import sys
import time

import httpx
import pytest
from fastapi.testclient import TestClient
from joserfc.jwk import RSAKey
from support import oidc_provider
from support.demo_process import find_free_ports, read_access

from fedbridge.errors import InputError
from fedbridge.node.settings import NodeSettings
from fedbridge.web.app import create_app
from fedbridge.web.auth import oidc
from fedbridge.web.auth.key_store import ApiKeyStore
from fedbridge.web.ui import staff
from fedbridge.web.ui.pages import WebPage, WebSite

OIDC_CONFIG = "oidc_issuer = 'https://login.example.org'\noidc_client_id = 'x'\n"


SERVICE_SCRIPT = """
import asyncio, sys
from fedbridge.node.settings import NodeSettings
from fedbridge.web.app import create_app
from fedbridge.web.server import open_host

home, port = sys.argv[1], int(sys.argv[2])
settings = NodeSettings(home=home, port=port, public_url="https://localhost", pages_port=port + 1)
with open_host(settings, "node") as host:
    print(flush=True)
    asyncio.run(host.serve_app(create_app(host.keys)))
"""


def open_session(keys, key, role):
    return asyncio.run(keys.sessions.open_session(key, role)).token


def create_page_client(settings, keys):
    app = create_app(keys)
    staff.mount_staff_pages(app, WebSite(settings.public_url, {"clinician": WebPage("/", "ask")}), keys, settings)
    return TestClient(app, settings.public_url, headers={"x-fedbridge-role": "clinician"}, follow_redirects=False)


@pytest.mark.parametrize(("role", "minutes"), [("patient", 60), ("operator", 90)])
def test_session_expires_after_its_lifetime_but_its_key_stays_valid(tmp_path, monkeypatch, role, minutes):
    keys = ApiKeyStore(tmp_path, session_minutes=90)
    monkeypatch.setattr(time, "time", lambda: 0)
    token = open_session(keys, key := keys.create_key("someone", role), role)

    monkeypatch.setattr(time, "time", lambda: 60 * minutes - 1)
    assert keys.get_role(token) == role
    monkeypatch.setattr(time, "time", lambda: 60 * minutes + 1)
    assert (keys.get_role(token), keys.get_role(key)) == (None, role)


def test_login_token_is_not_accepted_as_an_api_key(tmp_path):
    keys = ApiKeyStore(tmp_path)

    login_token = asyncio.run(keys.sessions.create_login_token(keys.create_key("portal", "patient"), ["patient"], 5))

    assert keys.get_role(login_token.secret) is None


def test_sessions_share_their_keys_rate_limit_and_have_a_lower_limit_each(tmp_path, monkeypatch):
    keys = ApiKeyStore(tmp_path)
    key = keys.create_key("portal", "patient", per_minute=30)
    tokens = [open_session(keys, key, "patient") for _ in range(2)]
    monkeypatch.setattr(time, "monotonic", lambda: 0)

    assert [sum(not keys.consume_quota(token) for _ in range(25)) for token in tokens] == [20, 10]


def test_cookie_is_secure_and_host_prefixed_over_https(tmp_path):
    keys = ApiKeyStore(tmp_path)
    client = create_page_client(
        NodeSettings(home=tmp_path, public_url="https://node.example.org", behind_ingress=True), keys
    )

    cookie = client.post("/sign-in", json={"secret": keys.create_key("dr", "clinician")}).headers["set-cookie"]

    assert cookie.startswith("__Host-") and "; Secure" in cookie
    assert client.get("/sign-in").json()["person"]["name"] == "dr"


def test_pages_port_serves_plain_http_beside_tls_and_requires_a_credential(tmp_path):
    command = [sys.executable, "-c", SERVICE_SCRIPT, tmp_path, str(port := find_free_ports())]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as service:
        try:
            service.stdout.readline()
            monitor, plain_url = read_access(tmp_path, "monitor"), f"http://127.0.0.1:{port + 1}"
            with httpx.Client(verify=monitor.create_ssl_context(), timeout=60) as http:
                assert http.get(f"{plain_url}/metrics").status_code == 401
                http.headers["authorization"] = f"Bearer {monitor.key}"
                assert all(http.get(f"{url}/metrics").is_success for url in (plain_url, f"https://127.0.0.1:{port}"))
        finally:
            service.terminate()

    assert service.returncode == 0


def test_key_sign_in_works_while_the_provider_is_unreachable(tmp_path):
    provider = {"oidc_issuer": f"http://127.0.0.1:{find_free_ports()}", "oidc_client_id": "x"}
    client = create_page_client(
        NodeSettings(home=tmp_path, **provider, oidc_roles={"clinician": ["a"]}), keys := ApiKeyStore(tmp_path)
    )

    assert client.get("/sign-in/start?role=clinician").headers["location"].endswith("/#refused=unreachable")
    assert client.post("/sign-in", json={"secret": keys.create_key("dr", "clinician")}).is_success


@pytest.mark.parametrize(
    ("claims", "name", "expected_groups"),
    [
        ({"groups": "doctors"}, "groups", {"doctors"}),
        ({"realm_access": {"roles": ["a", "b"]}}, "realm_access.roles", {"a", "b"}),
        ({"https://example.org/groups": ["a"]}, "https://example.org/groups", {"a"}),
        ({"groups": [{"name": "a"}], "roles": ["a"]}, "groups", set()),
        ({"realm_access": "a"}, "realm_access.roles", set()),
    ],
)
def test_groups_are_read_from_each_claim_format(claims, name, expected_groups):
    assert oidc._get_groups(claims, name) == expected_groups


@pytest.mark.parametrize(
    ("config", "expected_message"),
    [
        (OIDC_CONFIG, "together"),
        (OIDC_CONFIG + "oidc_roles = {operator = ['it']}", "a role here is clinician or administrator"),
        (OIDC_CONFIG.replace("https", "http") + "oidc_roles = {clinician = ['a']}", "must start with https"),
        ("pages_port = 8705\nhost = '0.0.0.0'", "pages_url like http://127.0.0.1"),
        ("pages_port = 8705\npages_url = 'http://node.example.org'", "pages_url like http://127.0.0.1"),
    ],
)
def test_insecure_or_incomplete_sign_in_settings_are_rejected(tmp_path, config, expected_message):
    (tmp_path / "config.toml").write_text(config)

    with pytest.raises(InputError, match=expected_message):
        NodeSettings.from_home(tmp_path)


@pytest.fixture(scope="module")
def provider():
    with oidc_provider.run_provider() as fake_provider:
        yield fake_provider


@pytest.fixture
def pending_flow(tmp_path, provider):
    """A client that has logged in at the provider, and the callback URL that it was redirected to."""
    settings = NodeSettings(home=tmp_path, **provider.settings, oidc_roles={"clinician": ["doctors"]})
    client = create_page_client(settings, ApiKeyStore(tmp_path))
    login_url = client.get("/sign-in/start?role=clinician").headers["location"]
    return client, httpx.post(login_url, data={"person": "bo"}).headers["location"]


def finish_flow(client, callback_url):
    """Follow `callback_url`, and return the redirect's URL fragment and the signed-in user."""
    return client.get(callback_url).headers["location"].partition("#")[2], client.get("/sign-in").json()["person"]


@pytest.mark.parametrize(
    ("claim_overrides", "name"), [({}, "bo@example.org"), ({"groups": None}, "bo@example.org"), ({"email": None}, "bo")]
)
def test_single_sign_on_succeeds_with_claims_from_the_id_token_or_userinfo(
    provider, pending_flow, monkeypatch, claim_overrides, name
):
    monkeypatch.setattr(provider, "claim_overrides", claim_overrides)

    assert finish_flow(*pending_flow) == ("", {"name": f"{name} (SSO)", "role": "clinician"})


@pytest.mark.parametrize(
    "claim_overrides",
    [{"aud": "another"}, {"iss": "https://elsewhere.example"}, {"exp": 1}, {"nonce": "old"}, {"nonce": None}],
)
def test_id_token_with_wrong_audience_issuer_expiry_or_nonce_is_rejected(
    provider, pending_flow, monkeypatch, claim_overrides
):
    monkeypatch.setattr(provider, "claim_overrides", claim_overrides)

    assert finish_flow(*pending_flow) == ("refused=failed", None)


def test_id_token_with_an_unknown_signing_key_is_rejected(provider, pending_flow, monkeypatch):
    monkeypatch.setattr(provider, "signing_key", RSAKey.generate_key())

    assert finish_flow(*pending_flow) == ("refused=failed", None)


def test_callback_without_the_flow_cookie_is_rejected(pending_flow):
    client, callback_url = pending_flow
    client.cookies.clear()

    assert finish_flow(client, callback_url) == ("refused=failed", None)
