"""The values that the papers report."""

from collections.abc import Sequence

from fedbridge.evaluation.reporting.report import Cell
from fedbridge.evaluation.scales import LLAMA, LLAMA_2, LLAMA_3, TINY_LLAMA

MODEL_TITLES = {TINY_LLAMA: "TinyLlama", LLAMA: "Llama-7B", LLAMA_2: "Llama 2", LLAMA_3: "Llama 3"}

# Rows: centralised, FedIT, FF-LoRA at equal ranks, FLoRA, and FF-LoRA at mixed ranks.
# Columns: MMLU after Dolly, Alpaca and Wizard, and MT-Bench after Wizard and ShareGPT.
TABLE_1 = {
    TINY_LLAMA: (
        (28.34, 27.86, 30.07, 2.37, 2.72),
        (16.93, 30.27, 42.34, 3.07, 2.53),
        (32.76, 33.11, 45.13, 3.11, 2.70),
        (18.43, 29.71, 41.43, 3.34, 2.64),
        (19.69, 31.68, 44.27, 3.40, 2.97),
    ),
    LLAMA: (
        (36.91, 28.76, 31.55, 4.31, 4.03),
        (29.61, 29.45, 33.47, 3.27, 3.75),
        (31.75, 30.38, 35.10, 4.02, 3.98),
        (28.62, 29.73, 27.70, 4.16, 3.59),
        (30.40, 31.51, 29.55, 4.42, 3.81),
    ),
}
# The same five methods, by MMLU after Wizard.
TABLE_4 = {
    LLAMA: (31.55, 33.47, 35.10, 27.70, 29.55),
    LLAMA_2: (30.61, 33.13, 35.42, 29.69, 31.09),
    LLAMA_3: (33.27, 35.21, 36.10, 31.57, 33.76),
}
FIGURE_5 = {"global": 29.55, "rank 64": 30.5, "rank 16": 29.16}

# MedQA, MedMCQA, PubMedQA, their average, and the two judges' average on iCliniq.
TABLE_2 = {
    "Base": (35.4, 32.3, 60.7, 42.8, 38.3),
    "xz97/AlpaCare-llama1-7b": (34.5, 31.3, 59.3, 41.7, 51.6),
    "medalpaca/medalpaca-7b": (36.7, 30.2, 63.2, 43.4, 52.3),
    "Centralised + retrieval": (38.5, 33.5, 68.6, 46.9, 60.2),
    "FLoRA": (33.8, 30.6, 57.7, 40.7, 50.8),
    "FF-LoRA": (35.3, 31.8, 60.3, 42.5, 52.9),
    "FedBridge": (38.1, 33.7, 66.5, 46.1, 60.8),
}
# Millions of parameters trained, MiB of GPU memory, and millions of parameters sent.
TABLE_3 = {"Full fine-tuning": (6746, 37386, 6746), "FLoRA": (8.38, 17324, 92.27), "FF-LoRA": (8.38, 19280, 92.27)}

# Keyed by hospitals per round, with None for centralised. The training loss's maximum, minimum, mean and median.
TABLE_I = {
    None: (0.6975, 0.3962, 0.4952, 0.4869),
    2: (0.6928, 0.2442, 0.4420, 0.4439),
    4: (0.7030, 0.2502, 0.4313, 0.4405),
    6: (0.7044, 0.2392, 0.4291, 0.4328),
}
# Without and with retrieval: context recall, factual correctness, faithfulness, semantic similarity, answer relevancy.
TABLE_II = {
    None: ((None, 0.096, None, 0.8206, 0.7449), (0.5, 0.137, 0.3368, 0.8629, 0.9508)),
    2: ((None, 0.116, None, 0.8205, 0.9357), (0.5, 0.158, 0.4364, 0.8631, 0.9374)),
    4: ((None, 0.126, None, 0.8348, 0.9366), (0.5, 0.200, 0.4077, 0.8736, 0.9449)),
    6: ((None, 0.102, None, 0.8177, 0.9200), (0.5, 0.243, 0.5160, 0.8760, 0.9370)),
}


def attach_values(cells: Sequence[Cell], paper_values: Sequence[float | None] | None) -> list[Cell]:
    """Return copies of `cells` with `paper` set from `paper_values`, which is empty or None if the paper has none."""
    values = paper_values or [None] * len(cells)
    return [cell.model_copy(update={"paper": value}) for cell, value in zip(cells, values, strict=True)]
