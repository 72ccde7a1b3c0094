"""A real Kubernetes API server, and a fake of its controllers and kubelet that runs pods in Docker."""

import base64
import json
import os
import secrets
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
from support.containers import get_container_address, inspect_container, read_logs, run_command, try_command
from support.demo_process import wait_until

from fedbridge.runtime import tls
from fedbridge.runtime.ports import find_free_port

NETWORK = "fedbridge-test-pods"
NAMESPACE = "fedbridge"
SERVICE_MONITORS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "servicemonitors.monitoring.coreos.com"},
    "spec": {
        "group": "monitoring.coreos.com",
        "scope": "Namespaced",
        "names": {"kind": "ServiceMonitor", "plural": "servicemonitors"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
        ],
    },
}


class Cluster:
    def __init__(self, directory, host, port, authority):
        self.directory, self.host, self.port, self.authority = directory, host, port, authority
        self.environment = os.environ | {"KUBECONFIG": str(directory / "kubeconfig")}

    def run_helm(self, *arguments, call=run_command):
        return call("helm", "--namespace", NAMESPACE, *arguments, env=self.environment)

    def run_kubectl(self, *arguments, send=None, call=run_command):
        command = ["kubectl", "--namespace", NAMESPACE, "--warnings-as-errors", *arguments]
        return call(*command, env=self.environment, input=send and json.dumps(send))

    def get_resource(self, *arguments):
        return json.loads(self.run_kubectl("get", *arguments, "--output=json"))

    def read_secret(self, name):
        return {key: base64.b64decode(value) for key, value in self.get_resource("secret", name)["data"].items()}

    def list_pods(self):
        """Each workload's pod by its name label, as the API server admits it. One that isn't restricted fails here."""
        admitted = {}
        for workload in self.get_resource("deployments,statefulsets,jobs")["items"]:
            pod, owner = workload["spec"]["template"], workload["metadata"]["name"]
            for claim in workload["spec"].get("volumeClaimTemplates", ()):
                name = claim["metadata"]["name"]
                pod["spec"]["volumes"].append({"name": name, "persistentVolumeClaim": {"claimName": f"{name}-{owner}"}})
            pod |= {"apiVersion": "v1", "kind": "Pod", "metadata": pod["metadata"] | {"name": owner}}
            created = self.run_kubectl("create", "--dry-run=server", "--filename=-", "--output=json", send=pod)
            admitted[pod["metadata"]["labels"]["app.kubernetes.io/name"]] = json.loads(created)
        return admitted


class Kubelet:
    """Runs a pod's first container with its image, command, user, variables and files, under its Services' names."""

    def __init__(self, cluster, claims):
        self._cluster, self._claims = cluster, claims

    def start_pod(self, pod):
        spec, name = pod["spec"], f"{NETWORK}-{pod['metadata']['name']}"
        container, security = spec["containers"][0], spec["securityContext"]
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        options = [f"--name={name}", f"--network={NETWORK}", f"--user={security['runAsUser']}:{security['runAsGroup']}"]
        options += ["--read-only", "--cap-drop=ALL", "--no-healthcheck"]
        options += [f"--env={variable}={value}" for variable, value in self._iter_variables(container)]
        options += [f"--network-alias={host}" for host in self._iter_hostnames(pod)]
        for mount in container["volumeMounts"]:
            source = self._create_volume(pod, volumes[mount["name"]])
            options.append(f"--volume={source}:{mount['mountPath']}:{'ro' if mount.get('readOnly') else 'rw'}")
        try_command("docker", "rm", "--force", name)
        run_command("docker", "run", "--detach", *options, container["image"], *container.get("command", ()))
        return name

    def wait_for_exit(self, name):
        assert run_command("docker", "wait", name).strip() == "0", read_logs(name)
        return read_logs(name)

    def wait_for_probes(self, name, pod):
        container = pod["spec"]["containers"][0]
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}

        def is_probe_passing(probe):
            assert inspect_container(name)["State"]["Running"], read_logs(name)
            url = f"{probe['scheme']}://{get_container_address(name)}:{ports[probe['port']]}{probe['path']}"
            try:
                return httpx.get(url, verify=False, trust_env=False).is_success  # The kubelet doesn't verify either.
            except httpx.TransportError:
                return False

        for kind in ("startup", "liveness", "readiness"):
            wait_until(lambda kind=kind: is_probe_passing(container[f"{kind}Probe"]["httpGet"]), timeout=600)

    def _iter_variables(self, container):
        yield from {
            "KUBERNETES_SERVICE_HOST": self._cluster.host,
            "KUBERNETES_SERVICE_PORT": self._cluster.port,
        }.items()
        for variable in container.get("env", ()):
            if not (reference := variable.get("valueFrom", {}).get("secretKeyRef")):
                yield variable["name"], variable["value"]
            elif not reference.get("optional") or self._has_secret(reference["name"]):
                yield variable["name"], self._cluster.read_secret(reference["name"])[reference["key"]].decode()

    def _iter_hostnames(self, pod):
        for service in self._cluster.get_resource("services")["items"]:
            if service["spec"]["selector"].items() <= pod["metadata"]["labels"].items():
                yield from (service["metadata"]["name"] + domain for domain in ("", f".{NAMESPACE}.svc"))

    def _create_volume(self, pod, volume):
        claim = volume.get("persistentVolumeClaim", {}).get("claimName")
        if claim in self._claims:
            return self._claims[claim]
        (directory := self._cluster.directory / (claim or secrets.token_hex())).mkdir(exist_ok=True)
        directory.chmod(0o777)
        for file, content in self._read_volume_files(pod, volume).items():
            (directory / file).write_bytes(content)
        return directory

    def _read_volume_files(self, pod, volume):
        if "secret" in volume:
            wait_until(lambda: self._has_secret(volume["secret"]["secretName"]), timeout=120)
            return self._cluster.read_secret(volume["secret"]["secretName"])
        if "projected" in volume:
            token = self._cluster.run_kubectl("create", "token", pod["spec"]["serviceAccountName"])
            files = {"token": token, "ca.crt": self._cluster.authority, "namespace": NAMESPACE}
            return {file: text.encode() for file, text in files.items()}
        assert volume.keys() & {"emptyDir", "persistentVolumeClaim"}, volume
        return {}

    def _has_secret(self, secret):
        return bool(self._cluster.run_kubectl("get", "secret", secret, "--ignore-not-found"))


@contextmanager
def open_cluster(directory):
    """The API server listens on the pods' network, which has no external route."""
    launched = {}
    with ExitStack() as exits:

        def launch_process(*command):
            log = exits.enter_context((directory / f"{command[0]}.log").open("w"))
            launched[log.name] = exits.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            exits.callback(launched[log.name].kill)

        def is_ready():
            for log, process in launched.items():
                assert process.poll() is None, Path(log).read_text()
            return cluster.run_kubectl("get", "--raw=/readyz", call=try_command).returncode == 0

        _remove_network()
        run_command("docker", "network", "create", "--internal", NETWORK)
        exits.callback(_remove_network)
        host = inspect_container(NETWORK)["IPAM"]["Config"][0]["Gateway"]
        port, token, etcd = find_free_port(), secrets.token_hex(), f"http://127.0.0.1:{find_free_port()}"
        certificate = tls.issue_certificate(directory / "tls", [host])
        (directory / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        launch_process(
            *("etcd", f"--data-dir={directory / 'etcd'}", f"--listen-peer-urls=http://127.0.0.1:{find_free_port()}"),
            *(f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"),
        )
        launch_process(
            *("kube-apiserver", f"--etcd-servers={etcd}", "--service-cluster-ip-range=10.96.0.0/24"),
            *(f"--bind-address={host}", f"--advertise-address={host}", f"--secure-port={port}"),
            *(f"--tls-cert-file={certificate.chain}", f"--tls-private-key-file={certificate.key}"),
            *("--authorization-mode=RBAC", f"--token-auth-file={directory / 'tokens.csv'}"),
            *(
                f"--service-account-signing-key-file={certificate.key}",
                f"--service-account-key-file={certificate.chain}",
            ),
            "--service-account-issuer=https://kubernetes.default.svc",
        )
        cluster = Cluster(directory, host, port, certificate.authority)
        trust = f"--certificate-authority={directory / 'tls' / tls.AUTHORITY_FILE}"
        cluster.run_kubectl("config", "set-cluster", "test", f"--server=https://{host}:{port}", trust)
        cluster.run_kubectl("config", "set-credentials", "admin", f"--token={token}")
        cluster.run_kubectl("config", "set-context", "test", "--cluster=test", "--user=admin")
        cluster.run_kubectl("config", "use-context", "test")
        wait_until(is_ready, timeout=120)
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE, "labels": labels}}
        for manifest in (namespace, SERVICE_MONITORS):
            cluster.run_kubectl("create", "--filename=-", send=manifest)
        cluster.run_kubectl("create", "serviceaccount", "default")
        yield cluster


def _remove_network():
    for container in run_command("docker", "ps", "--all", "--quiet", f"--filter=name={NETWORK}-").split():
        run_command("docker", "rm", "--force", container)
    try_command("docker", "network", "rm", NETWORK)
