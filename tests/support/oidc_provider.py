"""An OpenID Connect provider on loopback. It verifies the client secret, the redirect URI and the PKCE verifier."""

import base64
import hashlib
import secrets
import threading
import time
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlencode

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

from fedbridge.runtime import ports

CLIENT_ID, CLIENT_SECRET = "fedbridge", "the-tests-own"
GROUPS_BY_USER = {"ada": ["doctors", "privacy-office", "it"], "bo": ["doctors"]}
_BUTTONS = "".join(f'<button name="person" value="{name}">{name}</button>' for name in (*GROUPS_BY_USER, "Deny"))


class FakeOidcProvider:
    def __init__(self, issuer):
        self.issuer, self._published_key, self._grants = issuer, RSAKey.generate_key(parameters={"kid": "1"}), {}
        self.settings = {"oidc_issuer": issuer, "oidc_client_id": CLIENT_ID, "oidc_client_secret": CLIENT_SECRET}
        self.signing_key, self.claim_overrides = self._published_key, {}
        """A test sets these to make the ID tokens invalid. A claim that is overridden with None is omitted."""
        self.app = FastAPI()
        self.app.get("/.well-known/openid-configuration")(self.get_metadata)
        self.app.get("/jwks")(lambda: KeySet([self._published_key]).as_dict(private=False))
        self.app.get("/authorize")(
            lambda: HTMLResponse(f'<link rel="icon" href="data:,"><form method="post">{_BUTTONS}')
        )
        self.app.post("/authorize")(self.authorize_user)
        self.app.post("/token")(self.issue_token)
        self.app.get("/userinfo")(self.get_userinfo)

    def get_metadata(self):
        paths = {"authorization_endpoint": "authorize", "token_endpoint": "token", "userinfo_endpoint": "userinfo"}
        endpoints = {name: f"{self.issuer}/{path}" for name, path in (paths | {"jwks_uri": "jwks"}).items()}
        return endpoints | {"issuer": self.issuer, "id_token_signing_alg_values_supported": ["RS256"]}

    async def authorize_user(self, request: Request):
        auth_request, user, code = (
            dict(request.query_params),
            (await _read_form(request))["person"],
            secrets.token_hex(),
        )
        self._grants[code] = auth_request, user
        result = {"code": code} if user in GROUPS_BY_USER else {"error": "access_denied"}
        return RedirectResponse(
            f"{auth_request['redirect_uri']}?{urlencode(result | {'state': auth_request['state']})}", 303
        )

    async def issue_token(self, request: Request):
        token_request = await _read_form(request)
        auth_request, user = self._grants.pop(token_request["code"])
        challenge = base64.urlsafe_b64encode(hashlib.sha256(token_request["code_verifier"].encode()).digest()).rstrip(
            b"="
        )
        client_credentials = base64.b64decode(request.headers["authorization"].split()[1]).decode()
        expected = (auth_request["code_challenge"], auth_request["redirect_uri"], f"{CLIENT_ID}:{CLIENT_SECRET}")
        if (challenge.decode(), token_request["redirect_uri"], client_credentials) != expected:
            raise HTTPException(400)
        now = int(time.time())
        claims = {"iss": self.issuer, "aud": CLIENT_ID, "iat": now, "exp": now + 600, "nonce": auth_request["nonce"]}
        claims = {
            name: value
            for name, value in (claims | _get_user_claims(user) | self.claim_overrides).items()
            if value is not None
        }
        id_token = jwt.encode({"alg": "RS256", "kid": "1"}, claims, self.signing_key)
        return {"id_token": id_token, "access_token": user, "token_type": "Bearer"}

    def get_userinfo(self, request: Request):
        return _get_user_claims(request.headers["authorization"].split()[1])


def _get_user_claims(user):
    return {"sub": user, "email": f"{user}@example.org", "groups": GROUPS_BY_USER[user]}


async def _read_form(request):
    return dict(parse_qsl((await request.body()).decode()))


@contextmanager
def run_provider():
    """Yield a provider at "localhost", which a browser treats as a different site from the services' 127.0.0.1."""
    with ports.open_listener("127.0.0.1", port := ports.find_free_port()) as listener:
        provider = FakeOidcProvider(f"http://localhost:{port}")
        server = uvicorn.Server(uvicorn.Config(provider.app, log_config=None, ws="none"))
        (thread := threading.Thread(target=server.run, args=[[listener]], daemon=True)).start()
        try:
            yield provider
        finally:
            server.should_exit = True
            thread.join(10)
