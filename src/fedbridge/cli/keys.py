"""API keys: patients' and operators' at the server, clinicians' and administrators' at a node."""

from typing import Annotated

from typer import Option

from fedbridge.cli.connection import connect_to_service
from fedbridge.cli.options import HomeOption, JsonOption, UrlOption, validate_options

_ADMIN_ROLES = ("operator", "administrator")


def create_key(
    name: str,
    role: Annotated[
        str | None, Option(help="The key's role.  [default: patient at the server, clinician at a node]")
    ] = None,
    per_minute: Annotated[int, Option(help="The key's rate limit, in questions per minute.")] = 60,
    home: HomeOption = None,
    url: UrlOption = None,
) -> None:
    """Create an API key, and print it. It can't be shown again."""
    from fedbridge.protocol.keys import CreateKeyRequest, CreateKeyResponse

    request = validate_options(CreateKeyRequest, name=name, role=role, per_minute=per_minute)
    print(connect_to_service(home, url, *_ADMIN_ROLES).post("/v1/keys", request, CreateKeyResponse).key)


def list_keys(home: HomeOption = None, url: UrlOption = None, as_json: JsonOption = False) -> None:
    """List the API keys by name and role."""
    from fedbridge.cli.tables import print_table
    from fedbridge.protocol.keys import ApiKeyList

    key_list = connect_to_service(home, url, *_ADMIN_ROLES).get("/v1/keys", ApiKeyList)
    if as_json:
        print(key_list.model_dump_json())
    else:
        rows = [(key.name, key.role, key.per_minute or "any", key.created) for key in key_list.keys]
        print_table(None, ["Name", "Role", "Questions a minute", "Created"], rows)


def revoke_key(name: str, home: HomeOption = None, url: UrlOption = None) -> None:
    """Revoke an API key immediately."""
    connect_to_service(home, url, *_ADMIN_ROLES).send("DELETE", "/v1/keys", name=name)


def create_link(
    role: Annotated[
        str | None, Option(help="The role to sign in as, such as patient, if --home has several keys.")
    ] = None,
    minutes: Annotated[float, Option(help="Minutes until an unused link expires.")] = 5,
    home: HomeOption = None,
    url: UrlOption = None,
) -> None:
    """Print a single-use login link for the API key that this command uses."""
    from fedbridge.protocol.sign_in import LoginLink, LoginLinkRequest

    request = validate_options(LoginLinkRequest, minutes=minutes)
    client = connect_to_service(home, url, *([role] if role else _ADMIN_ROLES))
    print(client.post("/v1/links", request, LoginLink).url)
