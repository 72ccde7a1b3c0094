"""The messages for signing in to the pages with an API key, a single-use link or single sign-on."""

from pydantic import BaseModel, Field

from fedbridge.protocol.wire import WireMessage


class Principal(BaseModel):
    """An authenticated user."""

    name: str
    """The name that the access log records."""
    role: str


class SignInRequest(WireMessage):
    secret: str = Field(max_length=1_000, repr=False)
    """An API key, or the secret of a `LoginToken`."""


class BrowserSession(BaseModel):
    """A signed-in browser. `token` goes into an HttpOnly cookie, so scripts cannot read it."""

    person: Principal
    token: str = Field(repr=False)


class PageContext(WireMessage):
    """The data that a page needs before it renders."""

    person: Principal | None
    place: str = ""
    """The hospital's name. Empty until the user has signed in."""
    single_sign_on: str = ""
    """The URL that starts single sign-on. Empty if it is not configured."""
    urgent_help: str = ""


class LoginLinkRequest(WireMessage):
    minutes: float = Field(5, gt=0, le=1_440)
    """The time until the link expires if it is not used."""


class LoginToken(BaseModel):
    """The single-use secret of a sign-in link, which is exchanged for a session."""

    role: str
    secret: str = Field(repr=False)


class LoginLink(WireMessage):
    url: str = Field(repr=False)
