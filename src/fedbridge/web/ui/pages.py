"""The pages and their sign-in routes. The static files hold no data, and show a sign-in form without a session."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from fedbridge.errors import AuthenticationError, ServiceError
from fedbridge.protocol.sign_in import LoginLink, LoginLinkRequest, PageContext, SignInRequest
from fedbridge.web.auth.credentials import ROLE_HEADER, SessionCookies, get_credential
from fedbridge.web.auth.session_store import SessionBackend

_UI_DIRECTORY = Path(__file__).parent
_PAGE_TEMPLATE = Template((_UI_DIRECTORY / "page.html").read_text("utf-8"))


@dataclass(frozen=True)
class WebPage:
    """A single-page application, served at `path`."""

    path: str
    script: str
    """The directory under static/ that contains its page.js."""


@dataclass(frozen=True)
class WebSite:
    """The pages that one service serves under `url`."""

    url: str
    pages: Mapping[str, WebPage]
    """The page for each role."""
    hospital_name: str = ""
    urgent_help: str = ""

    def get_page_url(self, role: str, fragment: str = "") -> str:
        """Return the URL of the page for `role`, with an optional `fragment`.

        Browsers do not send the fragment, so a token in it is neither logged nor redeemed by a mail scanner.
        """
        return self.url + self.pages[role].path + (fragment and f"#{fragment}")


def mount_pages(app: FastAPI, site: WebSite, sessions: SessionBackend, single_sign_on: APIRouter | None = None) -> None:
    """Add the pages of `site`, their static files and the sign-in routes to `app`.

    `sessions` stores the sessions, and `single_sign_on` holds the OpenID Connect routes if they are configured.
    """
    cookies = app.state.cookies = SessionCookies(site.url)
    app.mount("/static", StaticFiles(directory=_UI_DIRECTORY / "static"))
    for role, page in site.pages.items():
        app.get(page.path)(_create_page_endpoint(page, role))
    if single_sign_on:
        app.include_router(single_sign_on)

    def get_page_role(request: Request) -> str:
        if (role := request.headers.get(ROLE_HEADER, "")) not in site.pages:
            raise AuthenticationError("only this service's own pages can sign in")
        return role

    @app.get("/sign-in")
    async def get_page_context(request: Request, role: Annotated[str, Depends(get_page_role)]) -> PageContext:
        principal = await sessions.find_principal(token, role) if (token := cookies.get_token(request, role)) else None
        return PageContext(
            person=principal,
            place=site.hospital_name if principal else "",
            single_sign_on=f"{site.url}/sign-in/start?role={role}" if single_sign_on else "",
            urgent_help=site.urgent_help,
        )

    @app.post("/sign-in")
    async def sign_in(
        body: SignInRequest, request: Request, response: Response, role: Annotated[str, Depends(get_page_role)]
    ) -> None:
        session = await sessions.open_session(body.secret.strip(), role)
        await sessions.close_session(cookies.get_token(request, role), role)
        cookies.set_token(response, role, session.token)

    @app.delete("/sign-in", dependencies=[Depends(get_page_role)])
    async def sign_out(request: Request, response: Response) -> None:
        """End the sessions of all roles, because the browser's next user could open any of the pages."""
        for role in site.pages:
            cookies.clear_token(response, role)
            with suppress(ServiceError):  # A gateway must clear the cookie even if the server is unreachable.
                await sessions.close_session(cookies.get_token(request, role), role)

    @app.post("/v1/links")
    async def create_login_link(
        key: Annotated[str, Depends(get_credential)], body: LoginLinkRequest | None = None
    ) -> LoginLink:
        login_token = await sessions.create_login_token(key, list(site.pages), (body or LoginLinkRequest()).minutes)
        return LoginLink(url=site.get_page_url(login_token.role, f"link={login_token.secret}"))


def _create_page_endpoint(page: WebPage, role: str) -> Callable[[], Awaitable[HTMLResponse]]:
    async def render_page() -> HTMLResponse:
        return HTMLResponse(_PAGE_TEMPLATE.substitute(script=page.script, role=role))

    return render_page
