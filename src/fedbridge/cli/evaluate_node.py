"""`fedbridge evaluate` without a subcommand: measure at a node whether federation helped its hospital."""

import time
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from fedbridge.cli.connection import connect_to_service
from fedbridge.cli.options import HomeOption, JsonOption, UrlOption
from fedbridge.cli.output import log_progress
from fedbridge.errors import FedBridgeError, InputError

if TYPE_CHECKING:
    from fedbridge.protocol.comparison import LossDifference, ModelComparison

_POLL_INTERVAL_SECONDS = 0.5
_SIGNIFICANCE_LEVEL = 0.05


def compare_models(
    context: Context,
    cases: Annotated[int, Option(min=2, max=100_000, help="The maximum number of test cases.")] = 500,
    home: HomeOption = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure models. With no command, at a node: base, alone, global and personal, on its own test cases."""
    if command := context.invoked_subcommand:
        if any(getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE" for name in context.params):
            raise InputError(f"options before '{command}' are for a node; put its own after it")
        return
    from fedbridge.protocol.comparison import ModelComparison

    node, last_detail = connect_to_service(home, url, "administrator"), ""
    node.send("POST", "/v1/comparison", cases=cases)
    while (comparison := node.get("/v1/comparison", ModelComparison)).state == "running":
        if comparison.detail != last_detail:
            last_detail = comparison.detail
            log_progress(last_detail)
        time.sleep(_POLL_INTERVAL_SECONDS)
    if comparison.state != "done":
        raise FedBridgeError(f"the evaluation failed: {comparison.detail or 'the node restarted'}")
    if as_json:
        print(comparison.model_dump_json())
    else:
        _print_comparison(comparison)


def _print_comparison(comparison: ModelComparison) -> None:
    from fedbridge.cli.tables import print_table

    loss_rows = [
        (model, loss.value, f"{loss.low:.3f} to {loss.high:.3f}", None) for model, loss in comparison.losses.items()
    ]
    difference_rows = [
        (f"{gap.model} less {gap.against}", gap.value, f"{gap.low:+.3f} to {gap.high:+.3f}", gap.p)
        for gap in comparison.gaps
    ]
    title = f"Test loss on {comparison.cases:,} cases of {comparison.patients:,} patients (lower is better)"
    print_table(title, ["Model", "Loss per token", "95% interval", "p"], [*loss_rows, *difference_rows])
    print(comparison.detail)
    for gap in comparison.gaps:
        if gap.against == "alone":
            print(f"The {gap.model} model {_describe_difference(gap)} training alone.")


def _describe_difference(difference: LossDifference) -> str:
    if difference.p >= _SIGNIFICANCE_LEVEL:
        return "can't be told from"
    return "is better than" if difference.value < 0 else "is worse than"
