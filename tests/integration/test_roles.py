"""Every route of every service, tried with every role's credential. A route that isn't listed here fails the tests."""

import re

import httpx
import pytest
from support.browser import create_page_client
from support.demo_process import read_access
from support.openapi import build_openapi_schema

from fedbridge.protocol.signing import RequestSigner
from fedbridge.runtime import tls

ANYONE = "anyone"
PROBES = "GET /health/live, GET /health/ready"
SIGN_IN = "GET /sign-in, POST /sign-in, DELETE /sign-in"  # They need the header that only a page can send.
KEYS = "GET /v1/keys, POST /v1/keys, DELETE /v1/keys"
CHAT_ROUTES = "GET /v1/models, POST /v1/chat/completions"
DOCUMENT_ROUTES = """GET /v1/documents, POST /v1/documents, DELETE /v1/documents, POST /v1/documents/read,
    POST /v1/documents/changes, POST /v1/documents/search"""
ROUTES_BY_CALLER = {
    "gateway": {
        ANYONE: f"{PROBES}, GET /",
        "page": SIGN_IN,
        "gateway's monitor": "GET /metrics",
        "patient's key": f"{CHAT_ROUTES}, POST /v1/route, POST /v1/links",
        "patient's session": f"{CHAT_ROUTES}, POST /v1/route",
    },
    "server": {
        ANYONE: f"{PROBES}, GET /",
        "page": SIGN_IN,
        "server's monitor": "GET /metrics",
        "invitation": "POST /v1/enrol",
        "member": """GET /v1/blobs/{name}, GET /v1/head, GET /v1/model/files, GET /v1/model/file,
            GET /v1/knowledge/changes, POST /v1/fleet/{call}, GET /v1/erasure-receipts, POST /v1/erasure-receipts""",
        "operator's session": (
            OPERATOR_ROUTES := f"""{KEYS}, {DOCUMENT_ROUTES}, GET /v1/status, GET /v1/invitations, POST /v1/invitations,
            DELETE /v1/hospitals, POST /v1/run, DELETE /v1/run, GET /v1/releases, GET /v1/lineage, POST /v1/rollback,
            GET /v1/adapters/{{name}}"""
        ),
        "operator's key": f"{OPERATOR_ROUTES}, POST /v1/links",
    },
    "knowledge": {
        ANYONE: PROBES,
        "knowledge's monitor": "GET /metrics",
        "curator's key": (KNOWLEDGE_ROUTES := f"{DOCUMENT_ROUTES}, GET /v1/edition, GET /v1/changes"),
        "server's key": KNOWLEDGE_ROUTES,
    },
    "node": {
        ANYONE: f"{PROBES}, GET /, GET /console",
        "page": SIGN_IN,
        "node's monitor": "GET /metrics",
        "clinician's session": f"{CHAT_ROUTES}, POST /v1/reports",
        "clinician's key": f"{CHAT_ROUTES}, POST /v1/reports, POST /v1/links",
        "administrator's session": (
            ADMINISTRATOR_ROUTES := f"""{KEYS}, GET /v1/overview, POST /v1/switches, POST /v1/checks, GET /v1/audit,
            POST /v1/audit, GET /v1/cases, POST /v1/cases, POST /v1/cases/read, POST /v1/cases/preview,
            POST /v1/cases/search, POST /v1/erasures, GET /v1/reports, DELETE /v1/reports, GET /v1/ledger,
            GET /v1/ledger/latest, GET /v1/ledger/verified, GET /v1/reads, GET /v1/reads/latest,
            GET /v1/comparison, POST /v1/comparison, POST /v1/cases/changes, POST /v1/erasures/preview"""
        ),
        "administrator's key": f"{ADMINISTRATOR_ROUTES}, POST /v1/links",
    },
}


def get_routes(service, *callers):
    return {
        route.strip() for caller in callers for route in ROUTES_BY_CALLER[service].get(caller, "").split(",") if route
    }


@pytest.fixture(scope="module")
def homes(demo):
    return {
        "gateway": demo.gateway,
        "server": demo.server,
        "knowledge": demo.knowledge,
        "node": demo.get_node_home("oncology"),
    }


@pytest.fixture(scope="module")
def credentials(demo, homes):
    """What each caller adds to a request."""

    def load_bearer(home, role):
        return {"headers": {"authorization": f"Bearer {read_access(home, role).key}"}}

    credentials = {"nobody": {}, "a wrong key": {"headers": {"authorization": "Bearer wrong"}}}
    credentials |= {f"{service}'s monitor": load_bearer(home, "monitor") for service, home in homes.items()}
    for service, role in [("server", "gateway"), ("knowledge", "curator"), ("knowledge", "server")]:
        credentials[f"{role}'s key"] = load_bearer(homes[service], role)
    credentials |= {
        f"another hospital's {role}": load_bearer(demo.get_node_home("general-1"), role)
        for role in ("clinician", "administrator")
    }
    credentials["member"] = {"auth": RequestSigner(tls.load_private_key((homes["node"] / "hospital.key").read_bytes()))}
    services_by_role = {"patient": "gateway", "operator": "server", "clinician": "node", "administrator": "node"}
    for role, service in services_by_role.items():
        credentials[f"{role}'s key"], address = load_bearer(homes[service], role), read_access(homes[service], role)
        with create_page_client(address, role) as page:
            ((name, token),) = page.post("/sign-in", json={"secret": address.key}).cookies.items()
        # Its token is offered under every role's name, and as a key, so only the service's own check can reject it.
        cookie = "; ".join(f"{name.removesuffix(role)}{other}={token}" for other in services_by_role)
        credentials[f"{role}'s session"] = {"headers": {"x-fedbridge-role": role, "cookie": cookie}}
        credentials[f"{role}'s session, as a key"] = {"headers": {"authorization": f"Bearer {token}"}}
        credentials |= {
            f"{role}'s session, as a {other}": {"headers": {"x-fedbridge-role": other, "cookie": cookie}}
            for other in services_by_role.keys() - {role}
        }
    return credentials


def collect_statuses(home, routes, credential, body):
    address = read_access(home, "monitor")
    with httpx.Client(base_url=address.url, verify=address.create_ssl_context(), timeout=60, **credential) as http:
        return {
            route: http.request(*re.sub("{.*}", "a" * 64, route).split(), json=body).status_code for route in routes
        }


@pytest.mark.parametrize("service", ROUTES_BY_CALLER)
def test_every_route_is_listed(tmp_path, service):
    paths = build_openapi_schema(service, tmp_path)["paths"]

    routes = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}

    assert routes == get_routes(service, *ROUTES_BY_CALLER[service])


@pytest.mark.parametrize("service", ROUTES_BY_CALLER)
def test_each_role_is_refused_on_every_route_that_is_not_its_own(homes, credentials, service):
    admitted = {}
    for caller, credential in credentials.items():
        allowed = get_routes(service, ANYONE, caller.partition(",")[0], *["page"] * ("session" in caller))
        foreign = get_routes(service, *ROUTES_BY_CALLER[service]) - allowed
        # Enrolment reads its body first, as its credential is there.
        replies = collect_statuses(homes[service], foreign, credential, {"token": "", "public_key": ""})
        admitted |= {(caller, route): status for route, status in replies.items() if status not in (401, 403)}

    assert admitted == {}


@pytest.mark.parametrize("service", ROUTES_BY_CALLER)
def test_each_role_is_admitted_on_its_own_routes(homes, credentials, service):
    """With a body that no route accepts, so that nothing changes. The checks take none, and are slow."""
    for caller in ROUTES_BY_CALLER[service].keys() - {"page", "invitation"}:
        routes = get_routes(service, caller) - {"POST /v1/checks"}

        replies = collect_statuses(homes[service], routes, credentials.get(caller, {}), [])

        assert {route: status for route, status in replies.items() if status not in (200, 400, 404, 409)} == {}, caller


@pytest.mark.parametrize("service", ROUTES_BY_CALLER)
def test_no_service_publishes_its_openapi_schema(homes, service):
    assert collect_statuses(homes[service], ["GET /openapi.json"], {}, None) == {"GET /openapi.json": 404}
