"""Convert a model to the engine's ONNX graph. This needs torch, so it runs once, in a child."""

import json
import re
import tempfile
from multiprocessing.connection import Connection
from pathlib import Path

import onnx
from onnx import TensorProto, helper
from onnxruntime_genai.models import builder

from fedbridge.models.onnx_sessions import save_prepacked

_PROJECTION = re.compile(r"/model/layers\.(?P<layer>\d+)/(?P<block>attn|mlp)/(?P<name>\w+_proj)/MatMul(_Q\d)?")


def main(_: Connection, model_directory: str, output_directory: str, precision: str, *targets: str) -> None:
    """Write the graph of `model_directory`, with LoRA inputs on `targets`, to `output_directory`."""
    _disable_projection_fusion()
    with tempfile.TemporaryDirectory(dir=output_directory) as scratch:
        options = ["hf_token=false", "hf_remote=false"]
        job = ("", model_directory, scratch, precision, "cpu", scratch)
        builder.create_model(*job, **builder.parse_extra_options(*job, options))

        graph_file = Path(scratch, "model.onnx")
        graph = onnx.load(graph_file, load_external_data=False)
        add_lora_inputs(graph.graph, targets)
        add_scored_input(graph.graph)
        onnx.save(graph, graph_file)
        save_prepacked(graph_file, Path(output_directory))

        shape = json.loads(Path(scratch, "genai_config.json").read_bytes())["model"]
        Path(output_directory, "shape.json").write_text(
            json.dumps({**shape["decoder"], "context": shape["context_length"]})
        )


def _disable_projection_fusion() -> None:
    """Keep one MatMul for each projection, so that each can take a LoRA. The builder has no option for this."""
    builder.Model.is_qkv_projection_packable = lambda *_: False
    builder.Model.make_mlp_proj_fused = lambda *_: None


def add_scored_input(graph: onnx.GraphProto) -> None:
    """Compute logits only at the positions that a new input, "scored", lists."""
    index, head = next((n, node) for n, node in enumerate(graph.node) if node.name.startswith("/lm_head/MatMul"))
    gather = helper.make_node("Gather", [head.input[0], "scored"], ["scored_states"], axis=1)
    head.input[0] = "scored_states"
    graph.node.insert(index, gather)
    graph.input.append(helper.make_tensor_value_info("scored", TensorProto.INT64, ["scored"]))
    graph.output[0].type.tensor_type.shape.dim[1].dim_param = "scored"


def add_lora_inputs(graph: onnx.GraphProto, targets: tuple[str, ...]) -> None:
    """Make each target compute `x @ W + x @ a @ b`, with inputs "LAYER.a" (in, rank) and "LAYER.b" (rank, out)."""
    weights = {tensor.name: tensor for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        nodes.append(node)
        match = _PROJECTION.fullmatch(node.name)
        if not match or match["name"] not in targets:
            continue
        layer = f"model.layers.{match['layer']}.{match['block'].replace('attn', 'self_attn')}.{match['name']}"
        sizes = {attribute.name: attribute.i for attribute in node.attribute}
        size_in, size_out = (sizes["K"], sizes["N"]) if node.op_type == "MatMulNBits" else weights[node.input[1]].dims
        a, b, rank, low, change, base = (f"{layer}.{part}" for part in ("a", "b", "rank", "low", "change", "base"))
        graph.input.append(helper.make_tensor_value_info(a, TensorProto.FLOAT, [size_in, rank]))
        graph.input.append(helper.make_tensor_value_info(b, TensorProto.FLOAT, [rank, size_out]))
        result, node.output[0] = node.output[0], base
        nodes += [
            helper.make_node("MatMul", [node.input[0], a], [low]),
            helper.make_node("MatMul", [low, b], [change]),
            helper.make_node("Add", [base, change], [result]),
        ]
    del graph.node[:]
    graph.node.extend(nodes)
