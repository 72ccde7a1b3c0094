"""The charts and the plain manifests, against a real API server at the restricted Pod Security level."""

import sys

import pytest
import yaml
from support.containers import run_command, try_command

from fedbridge.gateway.settings import GatewaySettings
from fedbridge.knowledge.settings import KnowledgeSettings
from fedbridge.node.settings import NodeSettings
from fedbridge.server.settings import ServerSettings

DIGEST = "sha256:" + "a" * 64
SITE = (
    "--set=image.registry=registry.example.org/fb,image.pullSecrets={pull},serviceMonitor.enabled=true,"
    "serviceMonitor.labels.release=prometheus,models.tokenSecret=hub,models.mirror=https://mirror.example.org,"
    f"proxy.url=http://proxy.example.org:3128,caBundleConfigMap=ca,image.digests.hospital-node={DIGEST}"
)
INVITED = "--set=invitationSecret=invitation"
INGRESSES = "--set=server.ingress.host=join.example.org,gateway.ingress.host=ask.example.org"
TWO_GPUS = "--values=helm/hospital/values-gpu.yaml"
ONE_GPU = "--values=helm/hospital/values-gpu-shared.yaml"
LARGE = "--values=helm/consortium/values-gpu.yaml"
SIMULATED = "--values=helm/hospital/values-simulation.yaml"
BALANCED = "--set=server.loadBalancer.enabled=true,server.publicUrl=https://join.example.org"
PROVIDER = "--set=oidc.issuer=https://login.example.org/realms/staff,oidc.clientId=fedbridge,oidc.clientSecret=sso"
OPERATORS, CLINICIANS = "--set=oidc.roles.operator={it}", "--set=oidc.roles.clinician={doctors,nurses}"
# For each: the chart, the options to install it with, and those to upgrade it with.
SCENARIOS = {
    "consortium": ("consortium", [LARGE], [LARGE, SITE, INGRESSES, PROVIDER, OPERATORS]),
    "load balancer": ("consortium", [BALANCED], [BALANCED, "--set=image.tag=next,createCredentials=false"]),
    "simulating": ("consortium", ["--values=helm/consortium/values-simulation.yaml"], ["--set=simulation.hospitals=3"]),
    "hospital": ("hospital", [INVITED], [INVITED, SITE, "--set=ingress.host=node.example.org,rank=8,specialty=ENT"]),
    "GPUs": ("hospital", [INVITED, TWO_GPUS], [INVITED, TWO_GPUS, ONE_GPU, PROVIDER, CLINICIANS]),
    "simulated": ("hospital", [SIMULATED], [SIMULATED, "--set=simulation.hospitals=3"]),
}
SETTINGS = {"server": ServerSettings, "gateway": GatewaySettings, "knowledge": KnowledgeSettings, "node": NodeSettings}
KINDS = "deployments,statefulsets,jobs,services,ingresses,networkpolicies,roles,servicemonitors"


def render_chart(chart, *options):
    return run_command("helm", "template", "fb", f"helm/{chart}", *options)


def render_containers(chart, *options):
    objects = [
        manifest
        for manifest in yaml.safe_load_all(render_chart(chart, *options))
        if manifest and "template" in manifest.get("spec", ())
    ]
    return {
        container["name"]: container
        for manifest in objects
        for container in manifest["spec"]["template"]["spec"]["containers"]
    }


def get_variables(container):
    return {variable["name"]: variable.get("value") for variable in container["env"]}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_chart_installs_upgrades_and_uninstalls(cluster, scenario):
    chart, first, second = SCENARIOS[scenario]

    for action, options in (("install", first), ("upgrade", second)):
        result = cluster.run_helm(action, "fb", f"helm/{chart}", *options, call=try_command)
        assert (result.returncode, result.stderr) == (0, "")
        assert "kubectl --namespace fedbridge" in result.stdout
        assert cluster.list_pods()
    cluster.run_helm("uninstall", "fb")

    assert cluster.get_resource(KINDS)["items"] == []


def test_the_namespace_does_refuse_a_pod_that_is_not_restricted(cluster):
    assert "violates PodSecurity" in cluster.run_kubectl("run", "root", "--image=any", call=try_command).stderr


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_two_renders_are_identical_and_hold_no_secret(scenario):
    chart, _, options = SCENARIOS[scenario]

    assert render_chart(chart, *options) == render_chart(chart, *options)
    assert "kind: Secret" not in render_chart(chart, *options)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_every_service_accepts_its_rendered_settings(scenario, monkeypatch, tmp_path):
    chart, _, options = SCENARIOS[scenario]
    (tmp_path / "file").touch()
    mounted = {
        "/credentials": tmp_path,
        "/trust/ca.pem": tmp_path / "file",
        "/credentials/config.toml": tmp_path / "file",
    }
    services = {name: manifest for name, manifest in render_containers(chart, *options).items() if name in SETTINGS}

    assert services
    for name, container in services.items():
        with monkeypatch.context() as patch:
            for variable, value in get_variables(container).items():
                patch.setenv(variable, str(mounted.get(value, value or "from a Secret")))
            settings = SETTINGS[name].from_home(tmp_path)
        if "FEDBRIDGE_CONFIG" not in get_variables(container):  # There the address comes with the Secret.
            assert container["readinessProbe"]["httpGet"]["scheme"] == ("HTTPS" if settings.serves_tls else "HTTP")


def test_a_sites_registry_proxy_and_hub_reach_the_node():
    node = render_containers("hospital", INVITED, SITE, TWO_GPUS)["node"]

    assert node["image"] == f"registry.example.org/fb/hospital-node:0.2.0-cuda@{DIGEST}"
    assert node["resources"]["limits"]["nvidia.com/gpu"] == 1
    assert get_variables(node).items() >= {
        ("FEDBRIDGE_DEVICE", "cuda"),
        ("FEDBRIDGE_CA_BUNDLE", "/trust/ca.pem"),
        ("HTTPS_PROXY", "http://proxy.example.org:3128"),
        ("HF_ENDPOINT", "https://mirror.example.org"),
        ("HF_TOKEN", None),
    }


def test_single_sign_on_reaches_only_the_services_for_staff_and_its_secret_stays_one():
    node, consortium = (
        render_containers("hospital", INVITED, PROVIDER, CLINICIANS),
        render_containers("consortium", PROVIDER, OPERATORS),
    )
    secret = {"secretKeyRef": {"name": "sso", "key": "client-secret"}}

    assert (
        get_variables(node["node"])["FEDBRIDGE_OIDC_ROLES"] == '{"administrator":[],"clinician":["doctors","nurses"]}'
    )
    for container in (node["node"], consortium["server"]):
        assert {"name": "FEDBRIDGE_OIDC_CLIENT_SECRET", "valueFrom": secret} in container["env"]
    assert "OIDC" not in str([consortium["gateway"], consortium["knowledge"]])


def test_vllm_shares_the_nodes_adapters_but_not_its_cases():
    pod = render_containers("hospital", INVITED, TWO_GPUS, ONE_GPU)
    node, vllm = (
        {mount["name"]: mount["mountPath"] for mount in pod[name]["volumeMounts"]} for name in ("node", "vllm")
    )
    directory = get_variables(pod["node"])["FEDBRIDGE_VLLM_FOLDER"]

    assert node.items() & vllm.items() == {("cache", "/cache")}
    assert directory.startswith("/cache/")
    assert pod["vllm"]["command"][-1] == f"{directory}/base"
    assert "--host=127.0.0.1" in pod["vllm"]["args"]


@pytest.mark.parametrize(
    ("chart", "values", "named"),
    [
        ("consortium", "gatway.replicas=3", "gatway"),
        ("consortium", "gateway.replicas=many", "replicas"),
        ("consortium", "server.storage=lots", "storage"),
        ("consortium", "server.publicUrl=http://join.example.org", "publicUrl"),
        ("consortium", "server.loadBalancer.enabled=true", "publicUrl"),
        ("consortium", "image.digests.server=latest", "digests"),
        ("hospital", "rank=8", "invitationSecret"),
        ("hospital", "invitationSecret=i,precision=int4", "precision"),
        ("hospital", "invitationSecret=i,vllm.enabled=true,rank=128", "maxLoraRank"),
        ("hospital", "invitationSecret=i,proxy.url=proxy.example.org", "proxy"),
    ],
)
def test_a_wrong_value_fails_the_install_by_its_key(cluster, chart, values, named):
    result = cluster.run_helm("install", "wrong", f"helm/{chart}", f"--set={values}", call=try_command)

    assert result.returncode == 1
    assert named in result.stderr


def test_the_plain_manifests_follow_the_charts():
    assert run_command(sys.executable, "helm/generate.py", "--check") == ""


@pytest.mark.parametrize("directory", ["k8s", "k8s/hospital", "k8s/simulation"])
def test_the_plain_manifests_apply(cluster, directory):
    assert "statefulset.apps/" in cluster.run_kubectl("apply", "--dry-run=server", f"--kustomize={directory}")
