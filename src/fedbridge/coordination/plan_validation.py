"""Reject an infeasible plan before its run starts, with a message that gives the fix."""

from collections.abc import Mapping

from fedbridge.coordination.release_store import ReleaseStore
from fedbridge.errors import ConflictError
from fedbridge.federation.adapters import Adapter
from fedbridge.federation.plan import Plan
from fedbridge.federation.strategies.base import Strategy
from fedbridge.models.hub import DEFAULT_SOURCE
from fedbridge.protocol.releases import QueryEncoder, Release

_RESTART_HINT = "keep that, or start again with --from-base"


def validate_plan(
    plan: Plan,
    strategy: Strategy,
    ranks: Mapping[str, int | None],
    releases: ReleaseStore,
    head_id: str,
    encoder: QueryEncoder | None,
) -> Plan:
    """Return `plan`, with its `rank` set if `strategy` requires equal ranks.

    Args:
        plan: The requested plan.
        strategy: The strategy that the plan names.
        ranks: Each hospital's own rank, or None while it is offline.
        releases: The store that has the release `head_id`.
        head_id: The release that training would continue from.
        encoder: The knowledge base's encoder, if it is known.

    Raises:
        ConflictError: The plan is incompatible with the hospitals, the base model or the global adapter.
    """
    head = releases.get_manifest(head_id)
    _check_hospital_count(plan, len(ranks))
    if message := strategy.objection(DEFAULT_SOURCE.get_layer_shapes(head.base_model, plan.recipe.targets)):
        raise ConflictError(message)
    _check_head_compatibility(plan, head, encoder)
    if not strategy.equal_ranks:
        return plan
    return plan.model_copy(update={"rank": _resolve_common_rank(plan, ranks, releases.load_adapter(head))})


def _check_hospital_count(plan: Plan, hospital_count: int) -> None:
    for label, count in (("the quorum", plan.quorum), ("per_round", plan.per_round or 0)):
        if count > hospital_count:
            raise ConflictError(
                f"{label} is {count} but there are {hospital_count} hospitals; lower it, or invite more"
            )
    if plan.per_round and plan.per_round < plan.quorum:
        raise ConflictError(f"per_round is {plan.per_round}, below the quorum of {plan.quorum}; lower the quorum")


def _check_head_compatibility(plan: Plan, head: Release, encoder: QueryEncoder | None) -> None:
    if head.parent and plan.strategy != head.strategy:
        raise ConflictError(f"the global adapter was trained by {head.strategy}; {_RESTART_HINT}")
    if head.parent and set(plan.recipe.targets) != set(head.targets):
        raise ConflictError(f"the global adapter's targets are {', '.join(head.targets)}; {_RESTART_HINT}")
    if plan.retriever and head.encoder and encoder and encoder != head.encoder:
        raise ConflictError(f"the retriever was trained for the encoder {head.encoder.model.name}; {_RESTART_HINT}")


def _resolve_common_rank(plan: Plan, ranks: Mapping[str, int | None], global_adapter: Adapter) -> int:
    """Return the plan's rank, or else the global adapter's, or else the one that all online hospitals have."""
    adapter_ranks = {factors.rank for factors in global_adapter.values()}
    if adapter_ranks and plan.rank not in (None, *adapter_ranks):
        raise ConflictError(
            f"under {plan.strategy} every update has the global adapter's rank, {min(adapter_ranks)}; {_RESTART_HINT}"
        )
    candidates = {plan.rank} if plan.rank else adapter_ranks or {rank for rank in ranks.values() if rank}
    if len(candidates) != 1:
        listing = ", ".join(map(str, sorted(candidates))) or "unknown while they are offline"
        raise ConflictError(f"{plan.strategy} needs one rank, and the hospitals' are {listing}; set one with --rank")
    return candidates.pop()
