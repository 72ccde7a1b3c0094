"""Export a release as a PEFT directory, with a model card that describes its training."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from fedbridge.errors import InputError
from fedbridge.federation.adapters import decode_adapter, write_peft_adapter
from fedbridge.federation.plan import Plan
from fedbridge.federation.status import RoundStatus
from fedbridge.protocol.releases import ReleaseLineage

_RETRIEVER_FILE = "retriever.safetensors"


def write_export(lineage: ReleaseLineage, download: Callable[[str], bytes], output_directory: Path) -> None:
    """Write the release of `lineage` to `output_directory`. `download` returns an adapter file by its digest.

    Raises:
        InputError: The release has no adapter, or `output_directory` is not writable.
    """
    release = lineage.release
    if not release.adapter:
        raise InputError("that release is the base model, and has no adapter; train one with 'fedbridge rounds start'")
    adapter = decode_adapter(download(release.adapter))
    try:
        write_peft_adapter(adapter, output_directory, release.base_model.name, release.base_model.revision)
        (output_directory / _RETRIEVER_FILE).unlink(missing_ok=True)
        if release.retriever:
            (output_directory / _RETRIEVER_FILE).write_bytes(download(release.retriever))
        (output_directory / "README.md").write_text(_render_card(lineage), "utf-8")
    except OSError as error:
        raise InputError(f"can't write {output_directory}: {error.strerror}; choose another directory") from None


def _render_card(lineage: ReleaseLineage) -> str:
    """The card names no hospital, because an export may be published."""
    release, (last_round, plan) = lineage.release, lineage.rounds[-1]
    retriever_note = (
        f"\n`{_RETRIEVER_FILE}` adapts query vectors of {release.encoder.model.name}: v + B A v, normalised.\n"
        if release.retriever and release.encoder
        else ""
    )
    return f"""---
base_model: {json.dumps(release.base_model.name)}
library_name: peft
tags: [lora, federated-learning, medical]
---

# FedBridge release {lineage.id[:12]}

A LoRA adapter for {release.base_model.name} (revision {release.base_model.revision or "unknown"}), which hospitals
trained together without pooling their records. Load it with `PeftModel.from_pretrained`.
{retriever_note}
It is not medical advice. It carries no formal privacy guarantee, and may have memorised some of its training text.

## Data

{_render_data_table([status for status, _ in lineage.rounds])}

## Settings of the last round

{_render_settings_table(plan)}

## Loss on the hospitals' held-out cases

{_render_loss_table(last_round)}
"""


def _render_data_table(rounds: Sequence[RoundStatus]) -> str:
    examples: Counter[str] = Counter()
    for status in rounds:
        examples.update({name: part.examples for name, part in status.parts.items() if part.weight})
    counts = {"Rounds": len(rounds), "Hospitals": len(examples), "Examples, over all rounds": examples.total()}
    return _render_table(["", "Count"], counts.items())


def _render_settings_table(plan: Plan) -> str:
    settings = {
        "strategy": plan.strategy,
        "rank": plan.rank or "each hospital's own",
        "global_rank": plan.global_rank,
        **plan.recipe.model_dump(mode="json"),
        "final_learning_rate": plan.final_learning_rate or "the same",
    }
    return _render_table(["Setting", "Value"], settings.items())


def _render_loss_table(status: RoundStatus) -> str:
    """Each loss is the hospitals' mean, weighted by their case counts."""
    rows = []
    for split in ("validation", "test"):
        reports = [losses for part in status.parts.values() if part.scores and (losses := getattr(part.scores, split))]
        if case_count := sum(losses.cases for losses in reports):
            has_base = reports[0].base is not None
            base_loss = sum(losses.base * losses.cases for losses in reports) / case_count if has_base else None
            global_loss = sum(losses.global_ * losses.cases for losses in reports) / case_count
            rows.append((split, case_count, f"{base_loss:.3f}" if base_loss else "-", f"{global_loss:.3f}"))
    return _render_table(["Split", "Cases", "Base model", "This adapter"], rows)


def _render_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (columns, ["---"] * len(columns), *rows))
