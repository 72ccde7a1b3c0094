"""TCP listening sockets."""

import os
import socket

from fedbridge.errors import InputError


def open_listener(host: str, port: int) -> socket.socket:
    """Return a socket that listens on `host` and `port`.

    Raises:
        InputError: The address cannot be bound.
    """
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = os.strerror(error.errno).lower() if error.errno and error.errno > 0 else "unknown host"
        raise InputError(f"can't listen on {host} port {port}: {reason}; choose another port") from None
    # Accepted sockets inherit TCP_NODELAY. Without it, each small response waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def find_free_port() -> int:
    """Return a loopback port that is currently unused."""
    with open_listener("127.0.0.1", 0) as listener:
        return int(listener.getsockname()[1])
