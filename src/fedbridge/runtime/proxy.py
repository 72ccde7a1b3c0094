"""The HTTP proxy settings of a service or a command."""

import os


def configure_loopback_bypass() -> None:
    """Add the loopback addresses to `NO_PROXY`, for this process and its children.

    A site's proxy cannot reach this machine's loopback interface, and must not see the requests that are sent to it.
    """
    bypassed_hosts = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if bypassed_hosts != "*" and "127.0.0.1" not in bypassed_hosts.split(","):
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"{bypassed_hosts},localhost,127.0.0.1".lstrip(",")
