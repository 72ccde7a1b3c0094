"""Each service's OpenAPI schema, which running services do not publish."""

from unittest.mock import MagicMock

from fedbridge.gateway import service as gateway
from fedbridge.knowledge import service as knowledge
from fedbridge.node.app import create_node_app
from fedbridge.node.settings import NodeSettings
from fedbridge.server import service as server
from fedbridge.server.settings import ServerSettings
from fedbridge.web.auth.key_store import ApiKeyStore


def build_openapi_schema(service, home):
    """Return the schema of `service`, from an app that is built on mocks with its files in `home`."""
    mock = MagicMock(keys=ApiKeyStore(home), settings=NodeSettings(home=home), urgent_help="")
    return {
        "server": lambda: server.create_server_app(mock, mock, ServerSettings(home=home, knowledge_access=home)),
        "knowledge": lambda: knowledge.create_api(mock, mock.keys),
        "gateway": lambda: gateway.create_api(mock, mock.keys, mock, mock),
        "node": lambda: create_node_app(mock, mock),
    }[service]().openapi()
