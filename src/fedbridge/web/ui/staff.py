"""The pages of a service that stores its own sessions, with single sign-on if it is configured."""

from fastapi import FastAPI

from fedbridge.web.auth.key_store import ApiKeyStore
from fedbridge.web.settings import StaffSettings
from fedbridge.web.ui import pages


def mount_staff_pages(app: FastAPI, site: pages.WebSite, keys: ApiKeyStore, settings: StaffSettings) -> None:
    """Add the pages of `site` to `app`, with sessions in `keys` and single sign-on as in `settings`."""
    single_sign_on = None
    if settings.oidc_issuer:
        from fedbridge.web.auth import oidc  # Lazy, so that nodes without SSO do not load its libraries.

        single_sign_on = oidc.create_router(app, site, keys.sessions, settings)
    pages.mount_pages(app, site, keys.sessions, single_sign_on)
