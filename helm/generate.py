"""Write all that derives from the charts: their values schemas, the hospital's shared templates, and k8s/.

With --check, write nothing, and exit 1 if any of it is out of date.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

import yaml

HELM = Path(__file__).resolve().parent
K8S = HELM.parent / "k8s"

_NAME = "[a-z0-9]([-a-z0-9.]*[a-z0-9])?"
_STRINGS = {"type": "object", "additionalProperties": {"type": "string"}}
_QUANTITY = r"^[0-9]+(\.[0-9]+)?(m|k|[KMGT]i|[MGT])?$"
_AMOUNTS = {"type": "object", "additionalProperties": {"type": ["string", "number"], "pattern": _QUANTITY}}
_OPTIONAL_NAME = {"type": "string", "pattern": f"^({_NAME})?$"}
_OPTIONAL_URL = {"type": "string", "pattern": r"^(https://[^/\s]+/?)?$"}
# A value takes the first of these that matches its path, or else its default's type. Unknown keys are refused.
RULES = {
    "*resources.*": _AMOUNTS,
    "*annotations": _STRINGS,
    "*labels": _STRINGS,
    "nodeSelector": _STRINGS,
    "*[sS]torage": {"type": "string", "pattern": _QUANTITY},
    "*Secret": _OPTIONAL_NAME,
    "*ConfigMap": _OPTIONAL_NAME,
    "*Claim": _OPTIONAL_NAME,
    "*ingress.host": _OPTIONAL_NAME,
    "*Url": _OPTIONAL_URL,
    "oidc.issuer": {"type": "string", "pattern": r"^(https://\S+)?$"},
    "oidc.roles.*": {"type": "array", "items": {"type": "string", "minLength": 1}},
    "sessionMinutes": {"type": "integer", "minimum": 1, "maximum": 10_080},
    "proxy.url": {"type": "string", "pattern": r"^(https?://[^/\s]+:[0-9]+)?$"},
    "models.mirror": {"type": "string", "pattern": r"^(https?://\S+)?$"},
    "image.registry": {"type": "string", "pattern": r"^\S*[^/\s]$"},
    "image.digests.*": {"type": "string", "pattern": "^(sha256:[0-9a-f]{64})?$"},
    "image.pullPolicy": {"enum": ["Always", "IfNotPresent", "Never"]},
    "image.pullSecrets": {"type": "array", "items": {"type": "string"}},
    # An empty list of peers would allow every source.
    "networkPolicy.[ip]*": {"type": "array", "items": {"type": "object"}, "minItems": 1},
    "*emergencyNumber": {"type": ["string", "integer"]},
    "baseModel": {"type": "string", "minLength": 1},
    "encoder": {"type": "string", "minLength": 1},
    "simulation.hospitals": {"type": "integer", "minimum": 0, "maximum": 100, "not": {"const": 1}},
    "policy.m[ai]*": {"type": "integer", "minimum": 1},
    "rank": {"type": "integer", "minimum": 1, "maximum": 256},
    "precision": {"enum": ["auto", "int8", "bf16", "fp32", "nf4"]},
    "gpu.count": {"enum": [0, 1]},
    "vllm.maxLoraRank": {"enum": [128, 256, 320, 512]},
    "vllm.gpuMemoryUtilization": {"type": "number", "exclusiveMinimum": 0, "maximum": 1},
}
_TYPES = {
    bool: {"type": "boolean"},
    int: {"type": "integer", "minimum": 0},
    str: {"type": "string"},
    list: {"type": "array"},
}

# Each directory of k8s/, with the releases in it: (name, chart, options).
MANIFESTS = {
    "consortium": [("fedbridge", "consortium", [])],
    "hospital": [("fedbridge", "hospital", ["--set", "invitationSecret=fedbridge-invitation"])],
    "simulation": [
        ("fedbridge", "consortium", ["--values", HELM / "consortium" / "values-simulation.yaml"]),
        ("fedbridge-hospitals", "hospital", ["--values", HELM / "hospital" / "values-simulation.yaml"]),
    ],
}
_GENERATED = "# Generated from the charts by `make manifests`. Change it with a kustomize overlay.\n"


def build_schema(default: object, path: str = "") -> dict:
    if rule := next((rule for pattern, rule in RULES.items() if fnmatch(path, pattern)), None):
        return rule
    if not isinstance(default, dict):
        return _TYPES[type(default)]
    properties = {key: build_schema(value, f"{path}.{key}".lstrip(".")) for key, value in default.items()}
    if not path:
        properties["global"] = {"type": "object"}  # Helm passes this to a chart that another depends on.
    return {"type": "object", "additionalProperties": False, "properties": properties}


def generate_files() -> Iterator[tuple[Path, str]]:
    """Yield each path with its content. The charts' files come first, since the manifests are rendered from them."""
    shared = Path("templates", "_shared.tpl")
    yield HELM / "hospital" / shared, (HELM / "consortium" / shared).read_text()
    for chart in (HELM / "consortium", HELM / "hospital"):
        defaults = yaml.safe_load((chart / "values.yaml").read_text())
        yield chart / "values.schema.json", json.dumps(build_schema(defaults), indent=1) + "\n"
    for directory, releases in MANIFESTS.items():
        for name, chart, options in releases:
            command = ["helm", "template", name, HELM / chart, "--namespace", "fedbridge", *options]
            yield K8S / directory / f"{chart}.yaml", _GENERATED + subprocess.check_output(command, text=True)
        yield (
            K8S / directory / "kustomization.yaml",
            _render_kustomization([f"{chart}.yaml" for _, chart, _ in releases]),
        )
    yield K8S / "kustomization.yaml", _render_kustomization(["consortium"])


def _render_kustomization(resources: list[str]) -> str:
    head = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}
    return _GENERATED + yaml.safe_dump(head | {"resources": resources})


def main() -> None:
    stale_paths = []
    for path, content in generate_files():
        if not path.exists() or path.read_text() != content:
            stale_paths.append(str(path.relative_to(HELM.parent)))
            if "--check" not in sys.argv:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(content)
    if stale_paths and "--check" in sys.argv:
        sys.exit(f"out of date: {', '.join(stale_paths)}; run 'make manifests'")


if __name__ == "__main__":
    main()
