"""The memory check for the containerised demo. Under Docker Desktop, it measures the virtual machine."""

from fedbridge.errors import InputError
from fedbridge.runtime.machine import get_memory_gb

_BASE_GB = 3.0  # Includes the operating system, and one trainer at a time.
_GB_PER_HOSPITAL = 0.4


def check_memory(hospital_count: int) -> None:
    """Raise `InputError` if this machine has too little memory for `hospital_count` hospitals."""
    available_gb, required_gb = get_memory_gb(), _BASE_GB + _GB_PER_HOSPITAL * hospital_count
    if available_gb < required_gb:
        raise InputError(
            f"{hospital_count} hospitals need {required_gb:.1f} GB of memory, and there is {available_gb:.1f} GB; "
            "give Docker more, or simulate three with '-f docker-compose.yml -f compose/three-hospitals.yml'"
        )
