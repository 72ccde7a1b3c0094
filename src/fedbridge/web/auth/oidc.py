"""Single sign-on with OpenID Connect: the authorization code flow with PKCE, and roles from group claims."""

import logging
import secrets
import ssl
from collections.abc import Mapping
from typing import Any

from authlib.integrations.starlette_client import OAuth
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from starlette.middleware.sessions import SessionMiddleware

from fedbridge.errors import InputError, InvalidRequestError
from fedbridge.protocol.sign_in import Principal
from fedbridge.runtime import logs
from fedbridge.web.auth.credentials import SessionCookies
from fedbridge.web.auth.session_store import SessionStore
from fedbridge.web.settings import StaffSettings
from fedbridge.web.ui.pages import WebSite

log = logging.getLogger(__name__)

_FLOW_TIMEOUT_SECONDS = 600  # The time that a user has to log in at the identity provider.


def create_router(app: FastAPI, site: WebSite, sessions: SessionStore, settings: StaffSettings) -> APIRouter:
    """Return the single sign-on routes for `site`, and add the middleware that they need to `app`.

    A successful flow creates a session in `sessions`. A failed one redirects to the page with an error code rather
    than a message, so that a crafted link cannot display its own text there.
    """
    router, cookies, provider = (
        APIRouter(prefix="/sign-in"),
        SessionCookies(site.url),
        _create_provider_client(settings),
    )
    app.add_middleware(
        SessionMiddleware,  # Holds the state, nonce and PKCE verifier of a flow in progress.
        secret_key=secrets.token_hex(32),
        session_cookie=cookies.get_name("flow"),
        max_age=_FLOW_TIMEOUT_SECONDS,
        https_only=cookies.secure,
    )

    @router.get("/start")
    async def start_flow(request: Request, role: str, afresh: bool = False) -> Response:
        if role not in site.pages:
            raise InvalidRequestError(f"a role here is {' or '.join(site.pages)}")
        request.session.clear()
        request.session["role"] = role
        extra_parameters = {"prompt": "login"} if afresh else {}
        try:
            redirect: Response = await provider.authorize_redirect(
                request, f"{site.url}/sign-in/callback", **extra_parameters
            )
        except Exception as error:
            log.warning("can't reach the identity provider at %s: %s", settings.oidc_issuer, logs.describe_error(error))
            return RedirectResponse(site.get_page_url(role, "refused=unreachable"))
        return redirect

    @router.get("/callback")
    async def handle_callback(request: Request) -> Response:
        role = request.session.pop("role", None) or next(iter(site.pages))
        try:
            claims = await _fetch_claims(provider, request, settings.oidc_groups_claim)
        except Exception as error:  # The libraries' errors have no common base. OAuth errors have a code to log.
            log.warning("single sign-on failed: %s %.60r", logs.describe_error(error), getattr(error, "error", ""))
            return RedirectResponse(site.get_page_url(role, "refused=failed"))
        if _get_groups(claims, settings.oidc_groups_claim).isdisjoint(settings.oidc_roles.get(role, ())):
            return RedirectResponse(site.get_page_url(role, "refused=groups"))
        # Key names cannot contain a space, so no key can impersonate this user in the access log.
        principal = Principal(name=f"{claims.get(settings.oidc_name_claim) or claims['sub']} (SSO)", role=role)
        cookies.set_token(
            response := RedirectResponse(site.get_page_url(role)), role, sessions.create_session(principal).token
        )
        return response

    return router


def _create_provider_client(settings: StaffSettings) -> Any:
    ssl_context = ssl.create_default_context()
    if bundle := settings.oidc_ca_bundle:
        try:
            ssl_context.load_verify_locations(bundle)
        except OSError:
            raise InputError(f"oidc_ca_bundle: {bundle} is not a CA bundle; give a file of PEM certificates") from None
    return OAuth().register(
        "provider",
        client_id=settings.oidc_client_id,
        client_secret=settings.oidc_client_secret.get_secret_value() if settings.oidc_client_secret else None,
        server_metadata_url=f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": settings.oidc_scopes, "code_challenge_method": "S256", "verify": ssl_context},
    )


async def _fetch_claims(provider: Any, request: Request, groups_claim: str) -> dict[str, Any]:
    """Return the verified ID token's claims, plus the userinfo claims if the token lists no groups."""
    token = await provider.authorize_access_token(request)
    claims = dict(token["userinfo"])
    if not _get_groups(claims, groups_claim) and "userinfo_endpoint" in provider.server_metadata:
        return {**await provider.userinfo(token=token), **claims}
    return claims


def _get_groups(claims: Mapping[str, Any], claim_name: str) -> set[str]:
    """Return the groups in `claims`.

    `claim_name` is a key, which may contain dots, or a path like realm_access.roles.
    """
    value: Any = claims
    for segment in [claim_name] if claim_name in claims else claim_name.split("."):
        value = value.get(segment) if isinstance(value, Mapping) else None
    return {group for group in (value if isinstance(value, list) else [value]) if isinstance(group, str)}
