import re
from pathlib import Path

import pytest
import torch
from support.demo_process import find_free_ports, run_fedbridge

from fedbridge.errors import InputError
from fedbridge.gateway.settings import GatewaySettings
from fedbridge.knowledge.settings import KnowledgeSettings
from fedbridge.node.settings import NodeSettings
from fedbridge.runtime.settings import ServiceSettings
from fedbridge.server.settings import ServerSettings

SERVICES_DIRECTORY = Path(__file__).parents[3] / "services"


def test_an_environment_variable_overrides_the_config_file(tmp_path, monkeypatch):
    monkeypatch.setenv("FEDBRIDGE_PORT", "2")
    monkeypatch.setenv("FEDBRIDGE_ENCODER", "")
    (tmp_path / "config.toml").write_text("port = 1\nencoder = 'mine'")

    assert KnowledgeSettings.from_home(tmp_path).model_dump(include={"port", "encoder"}) == {
        "port": 2,
        "encoder": "mine",
    }


@pytest.mark.parametrize(
    ("service", "variables", "config_text", "expected_message"),
    [
        ("knowledge", {}, "encodre = 'x'", "did you mean encoder?"),
        ("node", {"FEDBRIDGE_DEVISE": "cuda"}, "", "did you mean FEDBRIDGE_DEVICE?"),
        ("node", {"FEDBRIDGE_CONFIG": "absent.toml"}, "", "can't read absent.toml"),
        ("node", {}, "", "set FEDBRIDGE_INVITATION"),
        ("node", {"FEDBRIDGE_INVITATION": "fbi1_cut"}, "", "not an invitation"),
        ("server", {}, "", "knowledge_access: Field required"),
        ("gateway", {"FEDBRIDGE_SERVER_ACCESS": "absent.json"}, "", "can't read the access file"),
        pytest.param(
            "node",
            {},
            "device = 'cuda'",
            "no CUDA GPU",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU"),
        ),
    ],
)
def test_a_startup_error_is_one_line_with_exit_code_2(
    tmp_path, monkeypatch, service, variables, config_text, expected_message
):
    for name, value in (variables | {"FEDBRIDGE_PORT": str(find_free_ports())}).items():
        monkeypatch.setenv(name, value)
    (tmp_path / "config.toml").write_text(config_text)

    result = run_fedbridge(service, "run", "--home", tmp_path, check=False)

    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert expected_message in result.stderr


@pytest.mark.parametrize(
    "config_text",
    [
        "public_url = 'http://node.example.org'",
        "qdrant_url = 'http://qdrant.example.org'\nqdrant_api_key = 'key'",
        "qdrant_url = 'https://qdrant.example.org'",
        "vllm_url = 'https://vllm.example.org'\nvllm_folder = '/engine'",
    ],
)
def test_a_node_rejects_an_unencrypted_or_unauthenticated_url(tmp_path, config_text):
    (tmp_path / "config.toml").write_text(config_text)

    with pytest.raises(InputError, match=config_text.partition(" ")[0]):
        NodeSettings.from_home(tmp_path)


def test_only_a_user_facing_port_is_plain_http_behind_an_ingress(tmp_path):
    values = {"home": tmp_path, "public_url": "https://example.org", "behind_ingress": True}

    assert not NodeSettings(**values).serves_tls
    assert ServerSettings(**values, knowledge_access=tmp_path).serves_tls


@pytest.mark.parametrize(
    ("directory", "settings_type"),
    [
        ("server", ServerSettings),
        ("gateway", GatewaySettings),
        ("knowledge", KnowledgeSettings),
        ("hospital-node", NodeSettings),
    ],
)
def test_the_example_config_lists_every_service_specific_setting(directory, settings_type):
    documented_names = re.findall(
        r"^# (\w+) = ", (SERVICES_DIRECTORY / directory / "config.toml").read_text(), re.MULTILINE
    )

    assert set(documented_names) == settings_type.model_fields.keys() - ServiceSettings.model_fields.keys()


def test_only_a_user_facing_port_on_loopback_defaults_to_plain_http(tmp_path, monkeypatch):
    assert KnowledgeSettings.from_home(tmp_path).public_url == "https://127.0.0.1:8703"
    monkeypatch.setenv("FEDBRIDGE_SERVER_ACCESS", "gateway.json")
    assert GatewaySettings.from_home(tmp_path).public_url == "http://127.0.0.1:8700"

    monkeypatch.setenv("FEDBRIDGE_HOST", "0.0.0.0")
    assert GatewaySettings.from_home(tmp_path).public_url.startswith("https://")

    (tmp_path / "config.toml").write_text('public_url = "http://ask.example.org"')
    with pytest.raises(InputError, match="must start with https"):
        GatewaySettings.from_home(tmp_path)
