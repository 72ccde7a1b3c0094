import numpy as np
import pytest
import torch
from support import tiny_models
from transformers import AutoModelForCausalLM

from fedbridge.federation import adapters
from fedbridge.federation.factors import Factors
from fedbridge.training.job import Example


@pytest.fixture(scope="session")
def examples():
    """Of unequal lengths, some longer than a block of attention."""
    return [
        Example(prompt=f"Question {n}?", answer=" ".join([tiny_models.CORPUS[1 + n % 2]] * (1 + n % 4)))
        for n in range(8)
    ]


@pytest.fixture
def random_adapter(tmp_path):
    def write_adapter(model, rank, seed, targets=("q_proj", "v_proj")):
        rng = np.random.default_rng(seed)
        adapter = {
            name: Factors(
                b=rng.normal(0, 0.05, (layer.out_features, rank)).astype(np.float32),
                a=rng.normal(0, 0.1, (rank, layer.in_features)).astype(np.float32),
            )
            for name, layer in AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32).named_modules()
            if name.endswith(targets)
        }
        path = tmp_path / f"random-{seed}.safetensors"
        path.write_bytes(adapters.encode_adapter(adapter))
        return path

    return write_adapter


@pytest.fixture(autouse=True)
def one_thread():
    """Tiny models gain nothing from more, and on a busy machine torch's threads spend their time waiting."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
