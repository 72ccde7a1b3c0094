"""The gateway's gRPC client for the server, which holds all state."""

import secrets
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import grpc

from fedbridge.errors import AuthenticationError, ServiceError, UnavailableError
from fedbridge.protocol import relay
from fedbridge.protocol.access import ServiceAccess
from fedbridge.protocol.answers import AnswerMessage, AnswerRoute, AskMessage, FailureEvent, QuestionRequest
from fedbridge.protocol.members import HospitalProfile
from fedbridge.protocol.relay import HospitalPool, PoolRequest, SessionRequest, SessionResponse
from fedbridge.protocol.sign_in import BrowserSession, LoginToken, Principal
from fedbridge.protocol.wire import WireMessage
from fedbridge.web.auth.credentials import INVALID_KEY_MESSAGE
from fedbridge.web.chat.handler import AnswerEvents

_CALL_TIMEOUT_SECONDS = 10


class RelayClient:
    """Fetches the hospital pool and relays questions.

    It is also the `SessionBackend` for patients. The server fixes their role, so `role` and `roles` are ignored.
    """

    def __init__(self, server_access: ServiceAccess) -> None:
        credentials = grpc.composite_channel_credentials(
            grpc.ssl_channel_credentials(server_access.authority.encode() if server_access.authority else None),
            grpc.access_token_call_credentials(server_access.key),
        )
        options = {"grpc.max_receive_message_length": relay.MAX_MESSAGE_BYTES, "grpc.max_reconnect_backoff_ms": 2_000}
        channel = grpc.aio.secure_channel(urlsplit(server_access.url).netloc, credentials, list(options.items()))
        self._get_pool_rpc = channel.unary_unary(
            f"/{relay.SERVICE_NAME}/{relay.GET_POOL_METHOD}", PoolRequest.encode, HospitalPool.model_validate_json
        )
        self._ask_rpc = channel.unary_stream(
            f"/{relay.SERVICE_NAME}/{relay.ASK_METHOD}", AskMessage.encode, AnswerMessage.model_validate_json
        )
        self._session_rpc = channel.unary_unary(
            f"/{relay.SERVICE_NAME}/{relay.SESSION_METHOD}", SessionRequest.encode, SessionResponse.model_validate_json
        )
        self._profile_cache: dict[str, HospitalProfile] = {}

    async def is_server_reachable(self) -> bool:
        """Return whether the server responds. Rejecting the probe's empty key counts as a response."""
        try:
            await self.fetch_pool("")
        except ServiceError as error:
            return isinstance(error, AuthenticationError)
        return True

    async def fetch_pool(self, api_key: str, count_request: bool = False) -> HospitalPool:
        """Authenticate `api_key`, and return the hospitals that can answer, with all of their profiles.

        If `count_request` is set, one question is counted against the key's rate limit.

        Raises:
            AuthenticationError: `api_key` is not a patient's key or session token.
            UnavailableError: The server is unreachable.
        """
        profiles = self._profile_cache
        request = PoolRequest(api_key=api_key, asking=count_request, known_profiles=list(profiles))
        pool: HospitalPool = await _call_unary(self._get_pool_rpc, request)
        if not pool.admitted:
            raise AuthenticationError(INVALID_KEY_MESSAGE)
        profiles = profiles | pool.profiles
        digests = [hospital.profile for hospital in pool.members if hospital.profile]
        self._profile_cache = pool.profiles = {digest: profiles[digest] for digest in digests}
        return pool

    async def stream_answer(self, route: AnswerRoute, question: QuestionRequest) -> AnswerEvents:
        """Yield the answer to `question` from the hospital of `route`. A gRPC error yields an "unavailable" failure."""
        call = self._ask_rpc(AskMessage(id=secrets.token_hex(16), route=route, question=question))
        try:
            async for message in call:
                yield message.event
        except grpc.aio.AioRpcError:
            yield FailureEvent(code="unavailable")
        finally:
            call.cancel()

    async def create_login_token(self, key: str, roles: Sequence[str], minutes: float) -> LoginToken:
        login_token = (
            await self._send_session_request(SessionRequest(action="link", secret=key, minutes=minutes))
        ).ticket
        assert login_token
        return login_token

    async def open_session(self, secret: str, role: str) -> BrowserSession:
        session = (await self._send_session_request(SessionRequest(action="open", secret=secret))).session
        assert session
        return session

    async def find_principal(self, token: str, role: str) -> Principal | None:
        return (await self._send_session_request(SessionRequest(action="find", secret=token))).person

    async def close_session(self, token: str, role: str) -> None:
        await self._send_session_request(SessionRequest(action="close", secret=token))

    async def _send_session_request(self, request: SessionRequest) -> SessionResponse:
        response: SessionResponse = await _call_unary(self._session_rpc, request)
        if response.refusal:
            raise AuthenticationError(response.refusal)
        return response


async def _call_unary(method: Any, request: WireMessage) -> Any:
    try:
        return await method(request, timeout=_CALL_TIMEOUT_SECONDS)
    except grpc.aio.AioRpcError as error:
        raise UnavailableError(f"the gateway can't reach the server ({error.code().name}); try again shortly") from None
