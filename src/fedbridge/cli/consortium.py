"""The operator's commands for the consortium's status and its members."""

from typing import Annotated

from typer import Option

from fedbridge.cli.connection import connect_to_service
from fedbridge.cli.options import HomeOption, JsonOption, UrlOption, validate_options


def show_status(home: HomeOption = None, url: UrlOption = None, as_json: JsonOption = False) -> None:
    """Show the hospitals, the run, the latest round's participants and exclusions, and the test losses."""
    from fedbridge.cli import tables
    from fedbridge.protocol.rounds import ConsortiumStatus

    status = connect_to_service(home, url, "operator").get("/v1/status", ConsortiumStatus)
    if as_json:
        print(status.model_dump_json())
        return
    print(f"Serving release {status.release[:12]} on {status.base_model}, after {status.round} rounds")
    if status.head != status.release:
        print("A new model is in training, and will serve once it is as good")
    if run := status.run:
        print(f"Run to round {run.until_round}: {run.state}" + (f" ({run.detail})" if run.detail else ""))
    tables.print_hospitals(status)
    if status.rounds:
        tables.print_round(status.rounds[-1])
    tables.print_losses(status)


def list_hospitals(home: HomeOption = None, url: UrlOption = None, as_json: JsonOption = False) -> None:
    """List the member hospitals."""
    from fedbridge.cli import tables
    from fedbridge.protocol.rounds import ConsortiumStatus

    status = connect_to_service(home, url, "operator").get("/v1/status", ConsortiumStatus)
    if as_json:
        print(status.model_dump_json(include={"hospitals"}))
    else:
        tables.print_hospitals(status)


def invite_hospital(
    name: str,
    hours: Annotated[float, Option(help="Hours until the invitation expires.")] = 168,
    home: HomeOption = None,
    url: UrlOption = None,
) -> None:
    """Print a single-use invitation that enrols one hospital."""
    from fedbridge.protocol.members import InvitationRequest, InvitationResponse

    request = validate_options(InvitationRequest, name=name, hours=hours)
    print(connect_to_service(home, url, "operator").post("/v1/invitations", request, InvitationResponse).invitation)


def revoke_hospital(name: str, home: HomeOption = None, url: UrlOption = None) -> None:
    """Revoke a hospital's access to training, sync and questions immediately, or cancel its invitation."""
    connect_to_service(home, url, "operator").send("DELETE", "/v1/hospitals", name=name)
