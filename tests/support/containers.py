"""Call docker, helm and kubectl."""

import json
import subprocess
from pathlib import Path

from openai import OpenAI

ROOT = Path(__file__).resolve().parents[2]


def try_command(*command, **options):
    return subprocess.run([*map(str, command)], cwd=ROOT, capture_output=True, text=True, timeout=1200, **options)


def run_command(*command, **options):
    result = try_command(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def inspect_container(container):
    return json.loads(run_command("docker", "inspect", container))[0]


def get_container_address(container):
    """Return the IP address of `container` on its first network."""
    return next(iter(inspect_container(container)["NetworkSettings"]["Networks"].values()))["IPAddress"]


def read_logs(container):
    result = try_command("docker", "logs", container)
    return result.stdout + result.stderr


def send_question(url, key):
    """Return the `fedbridge` object of an answer about breast cancer, having checked that it cites its source."""
    messages = [{"role": "user", "content": "What are the symptoms of breast cancer?"}]
    reply = OpenAI(base_url=url, api_key=key).chat.completions.create(model="auto", messages=messages)
    assert "[1]" in reply.choices[0].message.content
    assert reply.fedbridge["citations"][0]["document_id"] == "breast-cancer"
    return reply.fedbridge
