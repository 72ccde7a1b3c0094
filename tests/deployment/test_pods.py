"""Each service, started as its rendered pod would be. The tests share one network."""

import json
import shutil
import ssl

import httpx
import pytest
from support.cluster import Kubelet
from support.containers import get_container_address, run_command, send_question
from support.demo_process import wait_until

OFFLINE = "--set=models.existingClaim=models,serviceMonitor.enabled=true"


class Consortium:
    def __init__(self, cluster, models):
        self.cluster, self.kubelet, self.containers = cluster, Kubelet(cluster, {"models": models}), {}

    def run_job(self, job):
        return self.kubelet.wait_for_exit(self.kubelet.start_pod(self.cluster.list_pods()[job]))

    def start_services(self, *names):
        pods = self.cluster.list_pods()
        self.containers |= {name: self.kubelet.start_pod(pods[name]) for name in names}
        for name in names:
            self.kubelet.wait_for_probes(self.containers[name], pods[name])

    def run_as_operator(self, *command):
        return run_command("docker", "exec", self.containers["fb-server"], "fedbridge", *command).strip()

    def get_status(self):
        return json.loads(self.run_as_operator("status", "--json"))


@pytest.fixture(scope="module")
def claim(models, tiny_llama, tmp_path_factory):
    """The models directory, with a tiny base model of the consortium's own. Compose's tests have the default one."""
    directory = shutil.copytree(models, tmp_path_factory.mktemp("claim") / "models")
    model = shutil.copytree(tiny_llama, directory / "own")
    for path in (model, *model.iterdir()):
        path.chmod(0o755)
    return str(directory)


@pytest.fixture(scope="module")
def consortium(cluster, claim):
    simulation = "--set=baseModel=/models/own,simulation.hospitals=2,simulation.rounds=1"
    cluster.run_helm("install", "fb", "helm/consortium", OFFLINE, simulation)
    cluster.run_helm(
        "install", "sim", "helm/hospital", OFFLINE, "--set=simulation.hospitals=2,simulation.consortium=fb"
    )
    consortium = Consortium(cluster, claim)
    consortium.run_job("fb-credentials")
    consortium.start_services("fb-knowledge", "fb-server", "fb-gateway")
    demo = consortium.kubelet.start_pod(cluster.list_pods()["fb-demo"])
    consortium.start_services("fb-hospital-1", "fb-hospital-2")
    consortium.output = consortium.kubelet.wait_for_exit(demo)
    return consortium


def test_the_simulation_completes_a_round_and_answers(consortium):
    status, key = consortium.get_status(), consortium.run_as_operator("keys", "create", "portal")

    assert [part["stage"] for part in status["rounds"][0]["parts"].values()] == ["done", "done"]
    assert "fbk_" not in consortium.output
    assert (
        send_question(f"http://{get_container_address(consortium.containers['fb-gateway'])}:8700/v1", key)["release"]
        == status["release"]
    )


def test_credentials_are_made_once(consortium):
    before = consortium.cluster.read_secret("fb-server")

    consortium.run_job("fb-credentials")

    assert consortium.cluster.read_secret("fb-server") == before


@pytest.fixture(scope="module")
def real_hospital(consortium):
    cluster, invitation = consortium.cluster, consortium.run_as_operator("hospitals", "invite", "st-elsewhere")
    cluster.run_kubectl("create", "secret", "generic", "invitation", f"--from-literal=invitation={invitation}")
    cluster.run_helm("install", "real", "helm/hospital", OFFLINE, "--set=invitationSecret=invitation,rank=8")
    consortium.run_job("real-node-credentials")
    consortium.start_services("real-node")


@pytest.mark.usefixtures("real_hospital")
def test_a_real_hospital_joins_and_then_needs_no_invitation(consortium):
    consortium.cluster.run_kubectl("delete", "secret", "invitation")
    consortium.start_services("real-node")

    wait_until(
        lambda: (
            ("st-elsewhere", True, 8)
            in [(h["name"], h["ready"], h["rank"]) for h in consortium.get_status()["hospitals"]]
        )
    )


@pytest.mark.usefixtures("real_hospital")
def test_prometheus_can_scrape_as_each_service_monitor_says(consortium):
    cluster = consortium.cluster
    monitors = cluster.get_resource("servicemonitors")["items"]

    def read_secret(reference):
        return cluster.read_secret(reference["name"])[reference["key"]].decode()

    assert len(monitors) == 6
    for monitor in monitors:
        name, (endpoint,) = monitor["metadata"]["name"], monitor["spec"]["endpoints"]
        ports = {port["name"]: port["port"] for port in cluster.get_resource("service", name)["spec"]["ports"]}
        tls = endpoint.get("tlsConfig")
        url = f"{endpoint.get('scheme', 'http')}://{get_container_address(consortium.containers[name])}:{ports[endpoint['port']]}"
        trust = ssl.create_default_context(cadata=tls and read_secret(tls["ca"]["secret"]))
        with httpx.Client(verify=trust, trust_env=False) as http:
            page = http.get(
                f"{url}/metrics",
                headers={"authorization": f"Bearer {read_secret(endpoint['authorization']['credentials'])}"},
                extensions={"sni_hostname": tls["serverName"]} if tls else {},
            )
        assert 'fedbridge_request_seconds_count{route="/health/ready",status="200"}' in page.text
