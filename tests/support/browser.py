"""Drive Chromium, for the browser tests and the screenshots."""

import os
import shutil
from contextlib import contextmanager

import httpx
from playwright.sync_api import sync_playwright
from support.demo_process import read_access

from fedbridge.protocol.client import ApiClient
from fedbridge.protocol.sign_in import LoginLink, LoginLinkRequest

_EXECUTABLES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
CHROMIUM_MISSING = "no Chromium was found; install it, or name its program in CHROMIUM"
WIDE, NARROW = {"width": 1280, "height": 800}, {"width": 375, "height": 740}


def find_chromium():
    return os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, _EXECUTABLES)), None)


@contextmanager
def launch_chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


def create_login_link(home, role):
    """Return a link that signs in with the key that the service in `home` has for `role`."""
    return ApiClient(read_access(home, role)).post("/v1/links", LoginLinkRequest(), LoginLink).url


def submit_question(page, question):
    """Ask `question` on `page`, and return the turn's locator once the answer is complete."""
    page.get_by_label("Your question").fill(question)
    page.keyboard.press("Enter")
    turn = page.get_by_role("article").last
    turn.get_by_role("button", name="How this was answered").wait_for()
    return turn


@contextmanager
def create_page_client(address, role):
    """Yield an HTTP client that sends the headers of the page for `role`, and stores its cookie."""
    with httpx.Client(
        base_url=address.url, verify=address.create_ssl_context(), headers={"x-fedbridge-role": role}, timeout=120
    ) as http:
        yield http
