"""A consortium whose services can each run a different version. It uses only documented commands and HTTP routes."""

import json
import os
import random
import socket
import ssl
import subprocess
import time
from contextlib import suppress

import httpx

HOSPITALS = ("north", "south")
SERVICES = ("knowledge", "server", "gateway", *HOSPITALS)  # In the upgrade order of docs/upgrading.md.
PORT_NAMES = (*SERVICES, "relay")
TIMEOUT_SECONDS = 600


def find_free_ports(count):
    """Return the first of `count` consecutive free ports, below the ephemeral range."""
    while True:
        first_port = random.randrange(10_000, 20_000)
        with suppress(OSError):
            for port in range(first_port, first_port + count):
                socket.create_server(("127.0.0.1", port)).close()
            return first_port


def get_command_group(service):
    return "node" if service in HOSPITALS else service


class Consortium:
    def __init__(self, directory, base_model, first_port):
        self.directory, self._base_model = directory, base_model
        self._ports = {name: first_port + index for index, name in enumerate(PORT_NAMES)}
        self._processes, self._installations = {}, {}
        directory.mkdir(exist_ok=True)

    def __enter__(self):
        return self

    def __exit__(self, exception_type, *_):
        self.stop_services(*self._processes)
        if exception_type:
            print(self._read_logs())

    def get_home(self, service):
        return self.directory / service

    def start_services(self, installation, *services):
        """Start `services`, given in the order of SERVICES, and wait until each is live."""
        for service in services:
            home = self.get_home(service)
            command = [installation.executable, get_command_group(service), "run", "--home", home]
            with home.with_suffix(".log").open("ab") as log:
                environment = os.environ | self._get_settings(service)
                self._processes[service] = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
            self._installations[service] = installation
            if service in ("knowledge", "server"):  # The next service reads this one's access file.
                self._wait_for_probe(service, "live")
        for service in services:
            self._wait_for_probe(service, "live")

    def stop_services(self, *services):
        processes = [self._processes.pop(service) for service in services]
        for process in processes:
            process.terminate()
        for process in processes:
            try:
                process.wait(60)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def run_command(self, service, *arguments):
        """Run a command against `service`, with the version that it runs, and return the output."""
        return self._installations[service].read_line(*arguments, "--home", self.get_home(service))

    def read_json(self, service, *arguments):
        return json.loads(self.run_command(service, *arguments, "--json"))

    def send_request(self, service, method, path, key=None, **options):
        """Send a request with `key`, by default the server's operator key or another service's monitor key."""
        role = "operator" if service == "server" else "monitor"
        access = json.loads((self.get_home(service) / "access" / f"{role}.json").read_text())
        with httpx.Client(
            base_url=access["url"],
            headers={"authorization": f"Bearer {key or access['key']}"},
            verify=ssl.create_default_context(cadata=access["authority"]) if access["authority"] else False,
            timeout=TIMEOUT_SECONDS,
            trust_env=False,
        ) as client:
            return client.request(method, path, **options)

    def get_status(self):
        return self.send_request("server", "GET", "/v1/status").raise_for_status().json()

    def ask_question(self, service, key, question, model="auto"):
        """Return the answer's text and its `fedbridge` object."""
        request = {"model": model, "messages": [{"role": "user", "content": question}]}
        response = self.send_request(service, "POST", "/v1/chat/completions", key, json=request)
        assert response.is_success, response.text
        return response.json()["choices"][0]["message"]["content"], response.json()["fedbridge"]

    def wait_until(self, condition, description):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (result := condition()):
            exited = [service for service, process in self._processes.items() if process.poll() is not None]
            assert not exited, f"{exited} exited while waiting for {description}\n{self._read_logs()}"
            assert time.monotonic() < deadline, f"timed out waiting for {description}\n{self._read_logs()}"
            time.sleep(0.3)
        return result

    def wait_until_ready(self):
        """Wait until every hospital can train, and answers the gateway with the current release."""

        def is_ready():
            status = self.get_status()
            return set(HOSPITALS) <= {
                hospital["name"]
                for hospital in status["hospitals"]
                if hospital["ready"] and hospital["answers"] and hospital["release"] == status["release"]
                if not (hospital["indexing"] or hospital["excuse"])
            }

        self.wait_until(is_ready, "the hospitals to be ready")
        self._wait_for_probe("gateway", "ready")

    def train_round(self):
        """Train one round with every hospital, and return its entry of the status."""
        self.run_command("server", "rounds", "start", "--quorum=2", "--examples=32", "--batch-size=4")
        self.wait_until(lambda: self.get_status()["run"]["state"] != "running", "the round to finish")
        status = self.get_status()
        assert status["run"]["state"] == "finished", status["run"]["detail"]
        latest_round = status["rounds"][-1]
        stages = {hospital: latest_round["parts"][hospital]["stage"] for hospital in HOSPITALS}
        assert stages == dict.fromkeys(HOSPITALS, "done"), latest_round
        self.wait_until_ready()
        return latest_round

    def _get_settings(self, service):
        settings = {
            "knowledge": {},
            "server": {
                "relay_port": self._ports["relay"],
                "base_model": self._base_model,
                "knowledge_access": self.get_home("knowledge") / "access" / "server.json",
            },
            "gateway": {"server_access": self.get_home("server") / "access" / "gateway.json"},
            "node": {"min_quorum": 2, "rank": 4},
        }[get_command_group(service)] | {"port": self._ports[service]}
        return {f"FEDBRIDGE_{name.upper()}": str(value) for name, value in settings.items()}

    def _wait_for_probe(self, service, probe):
        def is_passing():
            with suppress(httpx.TransportError, FileNotFoundError):
                return self.send_request(service, "GET", f"/health/{probe}").is_success

        self.wait_until(is_passing, f"{service} to be {probe}")

    def _read_logs(self):
        return "\n".join(f"--- {path.name}\n{path.read_text()[-3000:]}" for path in self.directory.glob("*.log"))
