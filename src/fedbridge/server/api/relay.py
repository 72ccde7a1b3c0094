"""The gRPC service for gateways: it lists the hospitals that can answer, relays questions, and manages sessions."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

import grpc

from fedbridge.errors import AuthenticationError, ServiceError
from fedbridge.protocol import relay
from fedbridge.protocol.answers import AnswerMessage, AskMessage
from fedbridge.protocol.relay import AvailableHospital, HospitalPool, PoolRequest, SessionRequest, SessionResponse
from fedbridge.runtime.tls import Certificate
from fedbridge.server.member_store import MemberStore
from fedbridge.server.node_connections import NodeConnections
from fedbridge.web.auth.key_store import ApiKeyStore


class RelayServicer:
    def __init__(self, keys: ApiKeyStore, members: MemberStore, connections: NodeConnections) -> None:
        self._keys = keys
        self._members = members
        self._connections = connections

    async def start_server(self, address: str, certificate: Certificate) -> Any:
        """Serve on `address` (host:port) with TLS from `certificate`, and return the `grpc.aio.Server`."""
        methods = {
            relay.GET_POOL_METHOD: grpc.unary_unary_rpc_method_handler(
                self._get_pool, PoolRequest.model_validate_json, HospitalPool.encode
            ),
            relay.ASK_METHOD: grpc.unary_stream_rpc_method_handler(
                self._stream_answer, AskMessage.model_validate_json, AnswerMessage.encode
            ),
            relay.SESSION_METHOD: grpc.unary_unary_rpc_method_handler(
                self._handle_session_request, SessionRequest.model_validate_json, SessionResponse.encode
            ),
        }
        handlers = [grpc.method_handlers_generic_handler(relay.SERVICE_NAME, methods)]
        server = grpc.aio.server(handlers=handlers, options=[("grpc.so_reuseport", 0)])

        def load_certificate() -> Any:  # gRPC calls this for each connection, so a renewal takes effect.
            key_pair = (certificate.key.read_bytes(), certificate.chain.read_bytes())
            return grpc.ssl_server_certificate_configuration([key_pair])

        server.add_secure_port(address, grpc.dynamic_ssl_server_credentials(load_certificate(), load_certificate))
        await server.start()
        return server

    async def _get_pool(self, request: PoolRequest, context: Any) -> HospitalPool:
        await self._authenticate_gateway(context)
        if self._keys.get_role(request.api_key) != "patient":
            return HospitalPool(admitted=False)
        retry_after = self._keys.consume_quota(request.api_key) if request.asking else 0
        pool = HospitalPool(admitted=True, retry_after=retry_after)
        for name in self._members.get_public_keys():
            node = self._connections.nodes.get(name)
            if not (node and (state := node.state) and state.ready and state.answers):
                pool.away.append(name)
                continue
            pool.members.append(
                AvailableHospital(
                    name=name,
                    specialised=bool(state.specialty),
                    personal=state.personal,
                    questions=len(node.answer_queues),
                    profile=node.profile_digest,
                )
            )
            if state.profile and node.profile_digest and node.profile_digest not in request.known_profiles:
                pool.profiles[node.profile_digest] = state.profile
        return pool

    async def _stream_answer(self, question: AskMessage, context: Any) -> AsyncIterator[AnswerMessage]:
        await self._authenticate_gateway(context)
        async with aclosing(self._connections.stream_answer(question)) as events:
            async for event in events:
                yield AnswerMessage(id=question.id, event=event)

    async def _handle_session_request(self, request: SessionRequest, context: Any) -> SessionResponse:
        """The role is hard-coded, so that a gateway can never open an operator's session."""
        await self._authenticate_gateway(context)
        sessions = self._keys.sessions
        try:
            match request.action:
                case "link":
                    token = await sessions.create_login_token(request.secret, ["patient"], request.minutes)
                    return SessionResponse(ticket=token)
                case "open":
                    return SessionResponse(session=await sessions.open_session(request.secret, "patient"))
                case "find":
                    return SessionResponse(person=await sessions.find_principal(request.secret, "patient"))
                case "close":
                    await sessions.close_session(request.secret, "patient")
                    return SessionResponse()
        except AuthenticationError as error:
            return SessionResponse(refusal=str(error))
        except ServiceError:  # A public caller must not learn which other role the key has.
            return SessionResponse(refusal="that key isn't a patient's")

    async def _authenticate_gateway(self, context: Any) -> None:
        key = dict(context.invocation_metadata()).get("authorization", "").removeprefix("Bearer ")
        if self._keys.get_role(key) != "gateway":
            await context.abort(grpc.StatusCode.UNAUTHENTICATED, "a key with the role gateway is required")
