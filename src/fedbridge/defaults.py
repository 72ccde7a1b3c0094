"""The choices and defaults of command options. This module imports no library, so that `--help` is fast."""

from typing import Literal, get_args

Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "fp32", "bf16", "int8", "nf4"]
ClosedBenchmarkName = Literal["medqa", "medmcqa", "pubmedqa", "mmlu"]
OpenBenchmarkName = Literal["mt-bench", "consultations"]
TableName = Literal[
    "table-2", "ablations", "table-1", "table-4", "figure-5", "figure-6", "table-3", "table-i", "table-ii"
]
EvaluationSize = Literal["small", "full"]

TABLE_NAMES: tuple[TableName, ...] = get_args(TableName)
DEFAULT_BASE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"
DEFAULT_EPOCHS = 1
DEFAULT_LEARNING_RATE = 1e-3
