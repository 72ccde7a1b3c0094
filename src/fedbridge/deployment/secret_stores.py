"""Storage for a deployment's credentials: directories or Kubernetes Secrets. A stored secret is never replaced."""

import base64
import os
import ssl
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Protocol

import httpx

from fedbridge.errors import FedBridgeError, InputError
from fedbridge.runtime.files import build_directory_once, write_atomically

type SecretFiles = dict[str, bytes]
"""The contents of a secret's files, by file name."""

_SERVICE_ACCOUNT_DIRECTORY = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class SecretStore(Protocol):
    def get_or_create(self, name: str, create: Callable[[], SecretFiles]) -> SecretFiles:
        """Return the secret `name`, first storing the result of `create` if there is none."""


class DirectorySecretStore:
    """Stores each secret in `root/NAME/credentials`, so that `root/NAME` can be that service's own volume."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def get_or_create(self, name: str, create: Callable[[], SecretFiles]) -> SecretFiles:
        def write_files(directory: Path) -> None:
            for file_name, content in create().items():
                write_atomically(directory / file_name, content)

        try:
            directory = build_directory_once(self._root / name / "credentials", write_files)
            return {path.name: path.read_bytes() for path in directory.iterdir()}
        except OSError as error:
            raise InputError(f"can't store credentials in {self._root / name}: {error.strerror}") from None


class KubernetesSecretStore:
    """Stores each secret as a Secret in this pod's namespace."""

    def __init__(self) -> None:
        if not (host := os.environ.get("KUBERNETES_SERVICE_HOST")) or not _SERVICE_ACCOUNT_DIRECTORY.exists():
            raise InputError("this is not a pod with a service account; specify a directory with --out")
        base_url = httpx.URL(scheme="https", host=host, port=int(os.environ["KUBERNETES_SERVICE_PORT"]))
        namespace = (_SERVICE_ACCOUNT_DIRECTORY / "namespace").read_text()
        ssl_context = ssl.create_default_context(cafile=_SERVICE_ACCOUNT_DIRECTORY / "ca.crt")
        self._path = f"/api/v1/namespaces/{namespace}/secrets"
        self._http = httpx.Client(base_url=base_url, verify=ssl_context, trust_env=False, timeout=30)

    def get_or_create(self, name: str, create: Callable[[], SecretFiles]) -> SecretFiles:
        response = self._send_request("GET", f"{self._path}/{name}")
        if response.status_code == HTTPStatus.NOT_FOUND:
            data = {file_name: base64.b64encode(content).decode() for file_name, content in create().items()}
            metadata = {"name": name, "labels": {"app.kubernetes.io/part-of": "fedbridge"}}
            response = self._send_request("POST", self._path, {"metadata": metadata, "data": data})
        if response.status_code == HTTPStatus.CONFLICT:  # Another job created it concurrently.
            response = self._send_request("GET", f"{self._path}/{name}")
        if not response.is_success:
            raise FedBridgeError(
                f"Kubernetes refused the Secret {name} with status {response.status_code}; check the Role"
            )
        return {file_name: base64.b64decode(content) for file_name, content in response.json()["data"].items()}

    def _send_request(self, method: str, path: str, body: object = None) -> httpx.Response:
        token = (_SERVICE_ACCOUNT_DIRECTORY / "token").read_text().strip()  # Reread, because the kubelet rotates it.
        try:
            return self._http.request(method, path, json=body, headers={"authorization": f"Bearer {token}"})
        except httpx.TransportError as error:
            raise FedBridgeError(f"can't reach the Kubernetes API ({type(error).__name__})") from None
