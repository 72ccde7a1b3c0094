import pytest
from support.fake_consortium import FakeConsortium


@pytest.fixture
def consortium(tmp_path, tiny_llama):
    return FakeConsortium(tmp_path, tiny_llama)
