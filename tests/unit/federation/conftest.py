import pytest

from fedbridge.simulation import inputs
from fedbridge.simulation.partition import partition_by_specialty


@pytest.fixture(scope="session")
def hospitals():
    """Three hospitals, with ranks 16, 8 and 4."""
    return partition_by_specialty(inputs.read_cases()[::5], 3)
