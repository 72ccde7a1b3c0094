"""schemathesis generates valid and invalid requests for every route. They corrupt the network, so it has its own."""

import json
from collections import Counter

import httpx
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from support.demo_process import read_access
from support.openapi import build_openapi_schema

from fedbridge.protocol.signing import RequestSigner
from fedbridge.runtime import tls

# The most privileged come last, because they can revoke the others.
CALLERS = [
    ("gateway", "patient"),
    ("node", "clinician"),
    ("server", "member"),
    ("node", "administrator"),
    ("knowledge", "curator"),
    ("server", "operator"),
]
SLOW_PATHS = ("/v1/checks",)  # It takes no input.


def create_client(demo, service, role):
    home = demo.get_node_home("oncology") if service == "node" else getattr(demo, service)
    address = read_access(home, "monitor" if role == "member" else role)
    if role == "member":
        credential = {
            "auth": RequestSigner(tls.load_private_key((demo.get_node_home("oncology") / "hospital.key").read_bytes()))
        }
    else:
        credential = {"headers": {"authorization": f"Bearer {address.key}"}}
    return httpx.Client(base_url=address.url, verify=address.create_ssl_context(), timeout=120, **credential)


def send_request(http, case):
    body = json.dumps(case.body, default=repr) if case.media_type else None
    query = {name: str(value).encode(errors="replace").decode() for name, value in (case.query or {}).items()}
    page = {"x-fedbridge-role": "patient"} if case.path == "/sign-in" else {}
    return http.request(
        case.method,
        case.formatted_path,
        params=query,
        content=body,
        headers={"content-type": "application/json", **page},
    )


def test_no_request_causes_a_server_error(start_demo, size, tmp_path_factory, subtests):
    with start_demo() as demo:
        for service, role in CALLERS:
            with subtests.test(service=service, role=role):
                fuzz_service(demo, size, tmp_path_factory.mktemp(role), service, role)


def fuzz_service(demo, size, tmp_path, service, role):
    statuses, failures = Counter(), {}

    @settings(
        max_examples=size.requests,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.data())
    def send_generated_request(http, operation, data):
        case = data.draw(
            st.one_of([operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode])
        )
        statuses[status := send_request(http, case).status_code] += 1
        if status >= 500 and status != 503:  # 503 reports an unavailable dependency, such as a node.
            failures.setdefault(operation.label, (status, case.formatted_path, case.query, case.body))

    with create_client(demo, service, role) as http:
        for result in schemathesis.openapi.from_dict(build_openapi_schema(service, tmp_path)).get_all_operations():
            if (operation := result.ok()).path not in SLOW_PATHS:
                send_generated_request(http, operation)

    print(service, role, statuses)
    assert failures == {}
    assert statuses[200] and statuses[400]
