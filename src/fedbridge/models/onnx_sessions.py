"""ONNX Runtime sessions whose weights are mapped from disk, so that every process on a machine shares one copy."""

import hashlib
import platform
import subprocess
from pathlib import Path

import onnxruntime as ort

from fedbridge.errors import FedBridgeError
from fedbridge.runtime.children import ChildProcess
from fedbridge.runtime.files import build_directory_once, get_cache_directory

MODEL_FILE = "model.onnx"
_FORMAT = 2


def get_converted_directory(source: Path, *options: str) -> Path:
    """Return the cache directory for `source` converted with `options`. It changes whenever a source file does."""
    files = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in source.rglob("*") if path.is_file()]
    key = repr((_FORMAT, ort.__version__, platform.machine(), sorted(files), options))
    return get_cache_directory() / "models" / hashlib.sha256(key.encode()).hexdigest()[:24]


def convert_in_child(converter: str, source: Path, *options: str) -> Path:
    """Return the directory that `converter(pipe, source, directory, *options)` fills. It runs on first use."""

    def run_converter(output_directory: Path) -> None:
        with ChildProcess(converter, source, output_directory, *options, log=subprocess.DEVNULL) as child:
            if status := child.process.wait():
                raise FedBridgeError(f"can't convert the model in {source} (status {status}); check disk and memory")

    return build_directory_once(get_converted_directory(source, *options), run_converter)


def save_prepacked(source: Path, directory: Path) -> None:
    """Save the graph `source` to `directory` in the kernels' weight layout, so that no process repacks a copy."""
    options = _create_session_options(ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED)
    options.optimized_model_filepath = str(directory / MODEL_FILE)
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", f"{MODEL_FILE}.data")
    options.add_session_config_entry("session.save_external_prepacked_constant_initializers", "1")
    ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def open_prepacked(directory: Path, threads: int = 0) -> ort.InferenceSession:
    """Open the graph that `save_prepacked` wrote to `directory`. With 0 `threads`, it uses every core."""
    options = _create_session_options(ort.GraphOptimizationLevel.ORT_DISABLE_ALL)
    options.intra_op_num_threads = threads
    return ort.InferenceSession(directory / MODEL_FILE, options, providers=["CPUExecutionProvider"])


def _create_session_options(optimisation: ort.GraphOptimizationLevel) -> ort.SessionOptions:
    options = ort.SessionOptions()
    options.graph_optimization_level = optimisation
    options.log_severity_level = 3
    # Input shapes change with every call, so memory plans would never be used twice.
    options.enable_mem_pattern = False
    # A spin-waiting thread takes its core from a trainer, another node, or the thread that it waits for.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options
