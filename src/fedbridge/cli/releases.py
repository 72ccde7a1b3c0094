"""`fedbridge releases`: list, roll back and export releases."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fedbridge.cli.connection import connect_to_service
from fedbridge.cli.options import HomeOption, JsonOption, UrlOption
from fedbridge.cli.output import log_progress


def list_releases(home: HomeOption = None, url: UrlOption = None, as_json: JsonOption = False) -> None:
    """List the releases, newest first."""
    from fedbridge.cli.tables import print_table
    from fedbridge.protocol.releases import ReleaseList

    release_list = connect_to_service(home, url, "operator").get("/v1/releases", ReleaseList)
    if as_json:
        print(release_list.model_dump_json())
        return
    rows = [
        (entry.id[:12], entry.state, entry.round, entry.time, entry.base_model, entry.strategy, entry.validation_loss)
        for entry in release_list.releases
    ]
    print_table(None, ["Release", "State", "Round", "Time", "Base model", "Strategy", "Validation loss"], rows)


def roll_back_release(
    release: Annotated[
        str | None, Argument(help="A prefix of the release's id.  [default: the previous release]")
    ] = None,
    home: HomeOption = None,
    url: UrlOption = None,
) -> None:
    """Serve an earlier release everywhere, with its personal models. This stops any run."""
    from fedbridge.protocol.releases import ReleaseLineage, RollbackRequest

    server = connect_to_service(home, url, "operator")
    lineage = server.post("/v1/rollback", RollbackRequest(release=release), ReleaseLineage)
    log_progress(f"Serving release {lineage.id[:12]}, from round {lineage.release.round}")


def export_release(
    out: Annotated[Path, Option(help="The output directory.")],
    release: Annotated[
        str, Option(help="A prefix of the release's id.  [default: the current release]", show_default=False)
    ] = "",
    home: HomeOption = None,
    url: UrlOption = None,
) -> None:
    """Write a global model as a PEFT adapter, with a model card."""
    from fedbridge.coordination.model_card import write_export
    from fedbridge.protocol.releases import ReleaseLineage

    server = connect_to_service(home, url, "operator")
    lineage = server.get("/v1/lineage", ReleaseLineage, release=release)
    write_export(lineage, lambda digest: server.send("GET", f"/v1/adapters/{digest}"), out)
    log_progress(f"Wrote round {lineage.release.round}'s global adapter to {out}")
