"""The node administrator's commands: enrolment, diagnostics, approvals and pausing."""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from fedbridge.cli.connection import connect_to_service
from fedbridge.cli.options import HomeOption, JsonOption, ServiceHomeOption, UrlOption
from fedbridge.cli.output import log_progress

if TYPE_CHECKING:
    from fedbridge.node.settings import NodeSettings

CaBundleOption = Annotated[Path | None, Option(help="The site's CA certificates, if a proxy re-signs TLS.")]


class ApprovalTarget(StrEnum):
    """The arguments of `node approve`."""

    TRAINING = "training"
    QUESTIONS = "questions"
    RESTORE = "restore"


def join_consortium(invitation: str, home: ServiceHomeOption, ca_bundle: CaBundleOption = None) -> None:
    """Generate this hospital's signing key, and enrol it with the consortium."""
    from fedbridge.node.connection import membership
    from fedbridge.runtime.files import lock_home

    with lock_home(home, "node"):
        member = membership.join_consortium(_load_settings(home, ca_bundle), invitation)
    log_progress(
        f"Joined {member.server.url} as {member.name}. Start the node with 'fedbridge node run --home {home}'."
    )
    log_progress("It will neither train nor answer the gateway until 'fedbridge node approve training questions'.")


def run_diagnostics(
    home: ServiceHomeOption,
    invitation: Annotated[str | None, Argument(help="An invitation, to check before joining. It stays valid.")] = None,
    ca_bundle: CaBundleOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check the files, network, clock, model, disk, memory and GPU, and print each fix. Exits 1 if a check fails."""
    from fedbridge.node.admin.diagnostics import NodeDiagnostics
    from fedbridge.protocol.node_admin import DiagnosticsReport

    results = []
    for result in NodeDiagnostics(_load_settings(home, ca_bundle), invitation).run_checks():
        results.append(result)
        if not as_json:
            print(f"{'ok' if result.ok else 'FIX':4}{result.check}: {result.detail}", flush=True)
    if as_json:
        print(DiagnosticsReport(checks=results).model_dump_json())
    raise Exit(0 if all(result.ok for result in results) else 1)


def set_approvals(
    what: Annotated[
        list[ApprovalTarget] | None, Argument(help="training, questions, or restore (the cases of a restored backup).")
    ] = None,
    withdraw: Annotated[bool, Option("--withdraw", help="Withdraw the approval.")] = False,
    home: HomeOption = None,
    url: UrlOption = None,
) -> None:
    """Allow this node to train, or to answer the gateway's questions. With no argument, show the approvals."""
    targets = what or []
    changes = {target.value: not withdraw for target in targets if target != ApprovalTarget.RESTORE}
    if ApprovalTarget.RESTORE in targets:
        changes["restored"] = withdraw  # The flag withholds the restored cases, so approving clears it.
    _update_approvals(home, url, changes)


def pause_node(home: HomeOption = None, url: UrlOption = None) -> None:
    """Stop training and the gateway's questions immediately. The hospital's own clinicians still get answers."""
    _update_approvals(home, url, {"paused": True})


def resume_node(home: HomeOption = None, url: UrlOption = None) -> None:
    """Resume the approved activities after a pause."""
    _update_approvals(home, url, {"paused": False})


def _load_settings(home: Path, ca_bundle: Path | None) -> NodeSettings:
    from fedbridge.node.settings import NodeSettings

    return NodeSettings.from_home(home).model_copy(update={"ca_bundle": ca_bundle} if ca_bundle else {})


def _update_approvals(home: Path | None, url: str | None, changes: dict[str, bool]) -> None:
    """Send `changes` to the node, and print the resulting approvals."""
    from fedbridge.protocol.node_admin import Approvals

    node = connect_to_service(home, url, "administrator")
    approvals = Approvals.model_validate_json(node.send("POST", "/v1/switches", json.dumps(changes).encode()))
    approved_text = "approved, but paused" if approvals.paused else "approved"
    for label, is_approved in (("Training", approvals.training), ("The gateway's questions", approvals.questions)):
        print(f"{label}: {approved_text if is_approved else 'not approved'}")
    if approvals.restored:
        print(
            "Cases: withheld, as the backup may predate some erasures; repeat the same erasures, or approve 'restore'"
        )
