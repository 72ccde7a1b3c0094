"""The worker process that `parser_process` starts. Its standard input is a socket to its parent."""

import os
import pickle
import resource
import socket
import threading
import time
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import IO

from fedbridge.ingest import formats
from fedbridge.ingest.parser_process import MessageKind, ParseRequest

_BATCH_BYTES = 64_000


def main() -> None:
    """Serve parse requests until the parent closes the socket or exits."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would hold patient data.
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    formats.disable_isolation()
    parent_socket = socket.socket(fileno=0)
    connection = Connection(os.dup(0))
    while True:
        try:
            request: ParseRequest = connection.recv()
        except EOFError:
            return
        with _receive_stream(parent_socket) if request.has_descriptor else request.file.stream as stream:
            _send_results(connection, request, stream)
        connection.send((MessageKind.FINISHED, None))


def _receive_stream(parent_socket: socket.socket) -> IO[bytes]:
    _, [descriptor], _, _ = socket.recv_fds(parent_socket, 1, 1)
    return os.fdopen(descriptor, "rb")


def _send_results(connection: Connection, request: ParseRequest, stream: IO[bytes]) -> None:
    file = replace(
        request.file,
        stream=stream,
        on_text_extracted=lambda character_count: connection.send((MessageKind.TEXT_EXTRACTED, character_count)),
    )
    batch: list[bytes] = []
    batch_bytes = 0
    for result in formats.run_reader(request.format_name, file, lambda: connection.send((MessageKind.STARTED, None))):
        batch.append(pickle.dumps(result))
        batch_bytes += len(batch[-1])
        if batch_bytes >= _BATCH_BYTES:
            connection.send((MessageKind.RESULTS, batch))
            batch, batch_bytes = [], 0
    connection.send((MessageKind.RESULTS, batch))


def _exit_with_parent(parent_id: int) -> None:
    """Exit once the parent has, because nothing else would stop a reader that is over its budget."""
    while os.getppid() == parent_id:
        time.sleep(1)
    os._exit(1)


if __name__ == "__main__":
    main()
