"""Synthetic cases, and an in-memory source of releases, for tests of a hospital's stores."""

import numpy as np

from fedbridge.federation import adapters
from fedbridge.federation.factors import Factors
from fedbridge.models.hub import ModelRef
from fedbridge.protocol.releases import Release
from fedbridge.protocol.wire import compute_digest
from fedbridge.records import Case


def create_consultations(patients, question="Why does my toe hurt?", answer="It is gout."):
    """Return two distinct consultations for each of `patients`."""
    return [
        Case(id=f"{patient}-{visit}", patient_id=str(patient), question=f"{question} {patient}-{visit}", answer=answer)
        for patient in patients
        for visit in range(2)
    ]


def create_constant_adapter(value):
    """Return a rank-1 adapter that adds `value` to every weight of one 2x2 layer."""
    return {"q_proj": Factors(np.full((2, 1), value, np.float32), np.ones((1, 2), np.float32))}


class FakeReleaseServer:
    """Serves manifests and adapter files by digest. Every release's global adapter adds 1 to each weight."""

    def __init__(self):
        self._blobs = {}

    def fetch_blob(self, digest):
        return self._blobs[digest]

    def publish_release(self, parent, weights=None):
        """Return the id of a new child of `parent`. `weights` maps each update's digest to its aggregation weight."""
        manifest = Release(
            round=1,
            parent=parent,
            base_model=ModelRef(name="m"),
            targets=("q_proj",),
            adapter=self._store_blob(adapters.encode_adapter(create_constant_adapter(1))),
            weights=weights or {},
        )
        return self._store_blob(manifest.model_dump_json().encode())

    def _store_blob(self, content):
        self._blobs[digest := compute_digest(content)] = content
        return digest
