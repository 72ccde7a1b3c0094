"""A hospital's proxy: it requires a password, allows one host, re-signs TLS, drops idle connections, and records."""

import asyncio
import base64
import ssl
import threading
from contextlib import suppress

import h11
from websockets.frames import Frame, Opcode
from websockets.streams import StreamReader

from fedbridge.runtime import tls

HOST = "consortium.test"
_IDLE_SECONDS = 4


class Proxy:
    def __init__(self, directory, server):
        """`server` is the access to the one service that it connects to, whose name outside is `HOST`."""
        certificate = tls.issue_certificate(directory, [HOST])
        self.bundle, self.sent, self.dropped = directory / tls.AUTHORITY_FILE, [], 0
        self._server, self._client_context = server, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._client_context.load_cert_chain(certificate.chain, certificate.key)
        self._loop = asyncio.new_event_loop()
        self._listener = self._loop.run_until_complete(asyncio.start_server(self._handle_connection, "127.0.0.1"))
        self.url = f"http://ward:secret@127.0.0.1:{self._listener.sockets[0].getsockname()[1]}"
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def close(self):
        self._loop.call_soon_threadsafe(self._listener.close)

    def list_messages(self):
        """Yield the path and body of each request and WebSocket message, as the proxy decrypted them."""
        for stream in map(bytes, list(self.sent)):
            while b"\r\n\r\n" in stream:
                (parser := h11.Connection(h11.SERVER)).receive_data(stream)
                request, body = parser.next_event(), b""
                while isinstance(event := parser.next_event(), h11.Data):
                    body += event.data
                if not isinstance(event, h11.EndOfMessage):
                    break
                yield request.target.decode(), body
                stream = parser.trailing_data[0]
                if (b"upgrade", b"websocket") in request.headers:
                    yield from (
                        ("websocket", frame.data) for frame in _parse_frames(stream) if frame.opcode == Opcode.BINARY
                    )
                    break

    async def _handle_connection(self, reader, writer):
        with suppress(OSError, EOFError):
            head = await reader.readuntil(b"\r\n\r\n")
            if base64.b64encode(b"ward:secret") not in head:
                writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
            elif not head.startswith(f"CONNECT {HOST}:443 ".encode()):
                writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
            else:
                port = int(self._server.url.rpartition(":")[2])
                from_server, to_server = await asyncio.open_connection(
                    "127.0.0.1", port, ssl=self._server.create_ssl_context()
                )
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                await writer.start_tls(self._client_context)
                self.sent.append(capture := bytearray())
                await self._run_tunnel([(reader, to_server, capture), (from_server, writer, bytearray())])
                to_server.close()
        writer.close()

    async def _run_tunnel(self, directions):
        with suppress(OSError):
            try:
                async with asyncio.timeout(_IDLE_SECONDS) as idle:

                    async def forward_bytes(reader, writer, capture):
                        with suppress(OSError, RuntimeError):
                            while data := await reader.read(1 << 16):
                                idle.reschedule(self._loop.time() + _IDLE_SECONDS)
                                capture += data if capture is directions[0][2] else b""
                                writer.write(data)
                                await writer.drain()

                    tasks = [asyncio.create_task(forward_bytes(*direction)) for direction in directions]
                    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            except TimeoutError:
                self.dropped += 1
            for task in tasks:
                task.cancel()


def _parse_frames(stream):
    (reader := StreamReader()).feed_data(stream)
    reader.feed_eof()
    while True:
        try:
            next(Frame.parse(reader.read_exact, mask=True))
        except StopIteration as parsed:
            yield parsed.value
        except EOFError:
            return
