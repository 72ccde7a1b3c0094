"""The `run` command of each service."""

from collections.abc import Callable
from pathlib import Path

from fedbridge.cli.options import ServiceHomeOption


def create_run_command(service: str) -> Callable[[Path], None]:
    """Return the command that runs `service`."""

    def run_service(home: ServiceHomeOption) -> None:
        """Run the service until it is stopped."""
        from fedbridge import services

        services.run_service(service, home)

    return run_service
