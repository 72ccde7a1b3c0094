"""`fedbridge rounds`: start and stop a training run."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from fedbridge.cli.connection import connect_to_service
from fedbridge.cli.options import HomeOption, UrlOption, validate_options
from fedbridge.cli.output import log_progress

if TYPE_CHECKING:
    from fedbridge.federation.plan import Plan
    from fedbridge.protocol.client import ApiClient


def start_run(
    rounds: Annotated[int | None, Option(help="The number of additional rounds.  [default: 1]")] = None,
    preset: Annotated[str | None, Option(help="A paper's model and plan: paper-1 or paper-2.")] = None,
    strategy: Annotated[str | None, Option(help="ff-lora, fedit, or an installed strategy.")] = None,
    rank: Annotated[int | None, Option(help="One LoRA rank for every hospital; 0: each uses its own.")] = None,
    per_round: Annotated[int | None, Option(help="The number of hospitals sampled in each round; 0: all.")] = None,
    examples: Annotated[int | None, Option(help="The number of examples in a round, over all hospitals.")] = None,
    at_once: Annotated[int | None, Option(help="The number of hospitals that train concurrently.")] = None,
    quorum: Annotated[int | None, Option(help="The minimum number of updates for a release.")] = None,
    deadline: Annotated[float | None, Option(help="The timeout of one hospital's task, in seconds.")] = None,
    learning_rate: Annotated[float | None, Option(help="Adam's learning rate.")] = None,
    batch_size: Annotated[int | None, Option(help="The number of examples in one optimizer step.")] = None,
    retriever: Annotated[bool | None, Option(help="Also train the retriever.", show_default=False)] = None,
    from_base: Annotated[
        bool, Option("--from-base", help="Restart from the base model, while the current release serves.")
    ] = False,
    base_model: Annotated[str | None, Option(help="Restart from this base model.")] = None,
    home: HomeOption = None,
    url: UrlOption = None,
) -> None:
    """Start a run. An omitted option keeps its value from the previous run."""
    from fedbridge.federation.plan import Plan
    from fedbridge.federation.presets import get_preset
    from fedbridge.protocol.rounds import RunStatus, StartRunRequest

    server = connect_to_service(home, url, "operator")
    if preset:
        default_plan, base_model = get_preset(preset).plan, base_model or get_preset(preset).model
    else:
        default_plan = _fetch_default_plan(server, strategy)
    overrides = _drop_unset(
        rounds=rounds,
        strategy=strategy,
        examples=examples,
        at_once=at_once,
        quorum=quorum,
        retriever=retriever,
        deadline_seconds=deadline,
        recipe=_drop_unset(learning_rate=learning_rate, batch_size=batch_size),
    )
    # For these two, the option's 0 is the plan's None.
    overrides |= {name: value or None for name, value in _drop_unset(rank=rank, per_round=per_round).items()}
    plan = validate_options(Plan, **overrides).fill_defaults(default_plan)
    request = validate_options(StartRunRequest, plan=plan, from_base=from_base, base_model=base_model)
    run = server.post("/v1/run", request, RunStatus)
    log_progress(f"Training until round {run.until_round}; 'fedbridge status' shows progress.")


def stop_run(home: HomeOption = None, url: UrlOption = None) -> None:
    """Stop the run. The current round is cancelled, and the last release keeps serving."""
    connect_to_service(home, url, "operator").send("DELETE", "/v1/run")


def _fetch_default_plan(server: ApiClient, strategy: str | None) -> Plan:
    """Return the previous run's plan, for one round. Its rank is cleared if `strategy` differs from its own."""
    from fedbridge.federation.plan import Plan
    from fedbridge.protocol.rounds import ConsortiumStatus

    run = server.get("/v1/status", ConsortiumStatus).run
    plan = run.plan if run else Plan()
    return plan.model_copy(update={"rounds": 1} | ({} if strategy in (None, plan.strategy) else {"rank": None}))


def _drop_unset(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
