"""Run `fedbridge` as a user would."""

import json
import random
import signal
import subprocess
import sys
import time

import psutil
from openai import OpenAI

from fedbridge.demo.processes import check_ports
from fedbridge.errors import InputError
from fedbridge.protocol.access import ServiceAccess, get_access_path
from fedbridge.protocol.client import ApiClient

COMMAND = [sys.executable, "-m", "fedbridge"]


def run_fedbridge(*arguments, check=True):
    result = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=600)
    assert not check or result.returncode == 0, result.stderr
    return result


def read_access(home, role):
    return ServiceAccess.from_file(get_access_path(home, role))


def find_free_ports():
    while True:
        try:
            check_ports(first_port := random.randrange(20_000, 30_000), 3)
            return first_port
        except InputError:
            continue


def wait_until(condition, timeout=300):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout} s"
        time.sleep(0.2)
    return result


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def read_ledger(home):
    return json.loads(run_fedbridge("node", "ledger", "--json", "--home", home).stdout)["entries"]


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


class DemoProcess:
    def __init__(self, home, *options):
        self.home, self.port, self._log = home, find_free_ports(), home.with_suffix(".log")
        self.server, self.knowledge = home / "network" / "server", home / "network" / "knowledge"
        self.gateway = home / "network" / "gateway"
        command = [*COMMAND, "demo", "--home", str(home), "--port", str(self.port), *map(str, options)]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGINT)
        self.process.wait(60)

    @property
    def output(self):
        return self._log.read_text()

    @property
    def directory(self):
        return json.loads((self.home / "demo.json").read_text())

    def wait_for_output(self, line):
        wait_until(lambda: line in self.output or self.process.poll() is not None)
        assert line in self.output, self.output

    def list_processes(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def find_service_process(self, home):
        """Return the process of the service in `home`."""
        return next(p for p in psutil.Process(self.process.pid).children() if p.cmdline()[-1] == str(home.resolve()))

    def get_node_home(self, name):
        return self.home / "network" / "hospitals" / name

    def create_client(self, hospital=None):
        endpoints = {None: self.directory["gateway"]} | {h["name"]: h for h in self.directory["hospitals"]}
        return OpenAI(
            base_url=endpoints[hospital]["url"] + "/v1", api_key=endpoints[hospital]["api_key"], max_retries=0
        )

    def send_question(self, question, model="auto", at=None):
        """Return the answer's text and its `fedbridge` object."""
        reply = self.create_client(at).chat.completions.create(
            model=model, messages=[{"role": "user", "content": question}]
        )
        return reply.choices[0].message.content, reply.fedbridge

    def get_status(self):
        return json.loads(ApiClient(read_access(self.server, "operator")).send("GET", "/v1/status"))
