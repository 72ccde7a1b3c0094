"""One release's directory at a hospital. It pairs a global model with the personal model that belongs to it."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from fedbridge.client.adapter_checksums import is_intact_adapter
from fedbridge.federation.adapters import PEFT_WEIGHTS_FILE
from fedbridge.federation.metrics import CandidateScores
from fedbridge.protocol.releases import Release
from fedbridge.protocol.wire import compute_digest
from fedbridge.runtime.files import write_atomically
from fedbridge.runtime.integrity import find_damaged_files, is_valid_json

MANIFEST_FILE = "manifest.json"
GLOBAL_FILE = f"global/{PEFT_WEIGHTS_FILE}"
RETRIEVER_FILE = "retriever.safetensors"
LOCAL_FILE = "own.safetensors"
OFFERED_FILE = f"offered/{PEFT_WEIGHTS_FILE}"
PERSONAL_FILE = f"personal/{PEFT_WEIGHTS_FILE}"
_SCORES_FILE = "scores.json"


@dataclass(frozen=True)
class CachedRelease:
    """One release's directory. An adapter's path is None if the release has no such adapter."""

    directory: Path

    @property
    def id(self) -> str:
        return self.directory.name

    @property
    def manifest(self) -> Release:
        return Release.model_validate_json((self.directory / MANIFEST_FILE).read_bytes())

    @property
    def has_intact_manifest(self) -> bool:
        return bool((path := self._find_file(MANIFEST_FILE)) and compute_digest(path.read_bytes()) == self.id)

    @property
    def global_path(self) -> Path | None:
        """The global adapter, G."""
        return self._find_file(GLOBAL_FILE)

    @property
    def retriever_path(self) -> Path | None:
        """The global adapter's retriever layers."""
        return self._find_file(RETRIEVER_FILE)

    @property
    def local_path(self) -> Path | None:
        """The local adapter, P."""
        return self._find_file(LOCAL_FILE)

    @property
    def offered_path(self) -> Path | None:
        """G + P, until it is evaluated."""
        return self._find_file(OFFERED_FILE)

    @property
    def personal_path(self) -> Path | None:
        """The last personal model that validated no worse than the one before it."""
        return self._find_file(PERSONAL_FILE)

    @property
    def scores(self) -> CandidateScores:
        path = self._find_file(_SCORES_FILE)
        return CandidateScores.model_validate_json(path.read_bytes()) if path else CandidateScores()

    def record_evaluation(self, accepted: bool, scores: CandidateScores) -> None:
        """Save `scores`. The offered model becomes the personal one if it is `accepted`, and is deleted if not."""
        if accepted and self.offered_path:
            shutil.rmtree(self.directory / "personal", ignore_errors=True)
            (self.directory / "offered").rename(self.directory / "personal")
        shutil.rmtree(self.directory / "offered", ignore_errors=True)
        write_atomically(self.directory / _SCORES_FILE, scores.model_dump_json().encode())

    def find_damaged_files(self) -> set[Path]:
        """Return the files that are corrupt, and those that the manifest requires but that are missing."""
        checks = {"**/*.safetensors": is_intact_adapter, "**/*.json": is_valid_json}
        damaged = set(find_damaged_files(self.directory, checks))
        if not self.has_intact_manifest:
            return damaged | {self.directory / MANIFEST_FILE}
        digests = {GLOBAL_FILE: self.manifest.adapter, RETRIEVER_FILE: self.manifest.retriever}
        return damaged | {self.directory / name for name in digests if digests[name] and not self._find_file(name)}

    def _find_file(self, name: str) -> Path | None:
        return path if (path := self.directory / name).exists() else None
