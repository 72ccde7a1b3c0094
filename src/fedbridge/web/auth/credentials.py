"""Extract a request's credential: an API key from a header, or a browser's session token from a cookie."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from fastapi import Request, Response

from fedbridge.errors import AuthenticationError

INVALID_KEY_MESSAGE = "a valid API key is needed; send it as 'Authorization: Bearer KEY'"
ROLE_HEADER = "X-FedBridge-Role"
"""Names a page's role. A cookie is accepted only with this header, which a cross-site request cannot set (CSRF)."""


@dataclass(frozen=True)
class SessionCookies:
    """The session cookies of the service at `url`. There is one per role, so a user can use both of a node's pages."""

    url: str

    @property
    def secure(self) -> bool:
        return self.url.startswith("https:")

    def get_name(self, purpose: str) -> str:
        """Return the name of the cookie for `purpose`, which is usually a role.

        The name includes the port, because browsers share cookies between a host's ports. Over HTTPS it has the
        `__Host-` prefix, which prevents a sibling domain from setting it.
        """
        return f"{'__Host-' * self.secure}fedbridge-{urlsplit(self.url).port or 0}-{purpose}"

    def get_token(self, request: Request, role: str) -> str:
        """Return the session token for `role` in `request`, or "" if there is none."""
        return request.cookies.get(self.get_name(role), "")

    def set_token(self, response: Response, role: str, token: str) -> None:
        """Set the cookie for `role` to `token` in `response`."""
        response.set_cookie(self.get_name(role), token, **self._attributes)

    def clear_token(self, response: Response, role: str) -> None:
        """Make `response` delete the cookie for `role`."""
        response.delete_cookie(self.get_name(role), **self._attributes)

    @property
    def _attributes(self) -> dict[str, Any]:
        return {"httponly": True, "samesite": "strict", "secure": self.secure}


def get_credential(request: Request) -> str:
    """Return the unverified API key or session token of `request`, or raise `AuthenticationError` if it has none."""
    cookies: SessionCookies | None = getattr(request.app.state, "cookies", None)
    if cookies and (role := request.headers.get(ROLE_HEADER)):
        credential = cookies.get_token(request, role)
    else:
        scheme, _, credential = request.headers.get("authorization", "").partition(" ")
        credential = credential.strip() if scheme.lower() == "bearer" else ""
    if not credential:
        raise AuthenticationError(INVALID_KEY_MESSAGE)
    return credential
