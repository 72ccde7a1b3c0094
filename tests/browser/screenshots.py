"""Retake the README's pictures from a running demo, or with --all, every page in every size and theme.

fedbridge demo --hospitals 4 --rounds 4 &
PYTHONPATH=tests python tests/browser/screenshots.py
"""

import argparse
import io
import itertools
import json
import sys
from pathlib import Path

from PIL import Image
from support.browser import (
    CHROMIUM_MISSING,
    NARROW,
    WIDE,
    create_login_link,
    find_chromium,
    launch_chromium,
    submit_question,
)

from fedbridge.cli.connection import get_default_demo_home

DOCS = Path(__file__).parents[2] / "docs" / "pictures"
NOTE = (
    "Patient: Marisol Quillfeather\nMRN: 7048213\n\nCHIEF COMPLAINT\nMs Quillfeather, seen on 14 March 2026, has "
    "wheezed at night for two weeks.\n\nASSESSMENT AND PLAN\nLikely asthma. Spirometry, then call her on 555-201-4477."
)


class Screenshotter:
    def __init__(self, browser, network, output_directory, suffix="", **context_options):
        self.context = browser.new_context(ignore_https_errors=True, reduced_motion="reduce", **context_options)
        self.context.set_default_timeout(120_000)
        self.network, self.output_directory, self.suffix = network, output_directory, suffix

    def open_page(self, service_directory, role):
        page = self.context.new_page()
        page.goto(create_login_link(self.network / service_directory, role))
        page.get_by_role("button", name="Sign out").wait_for()
        return page

    def take_screenshot(self, page, name, full_page=False):
        """Save `page` in 256 colours, which takes a third of the bytes."""
        size = page.viewport_size
        page.locator("main .state .spinner").first.wait_for(state="detached")
        if full_page:
            page.set_viewport_size(size | {"height": page.locator(".root").evaluate("root => root.scrollHeight")})
        page.mouse.move(0, 0)
        image = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
        image.quantize(kmeans=2).save(self.output_directory / f"{name}{self.suffix}.png", optimize=True)
        page.set_viewport_size(size)


def capture_readme_pages(screenshotter):
    page = screenshotter.open_page("gateway", "patient")
    for question in ("What are the symptoms of asthma?", "How is it treated?", "What is kuru?"):
        submit_question(page, question)
    page.get_by_role("button", name="Source 1").first.click()
    page.get_by_role("main").evaluate("main => main.scrollTo(0, 0)")
    screenshotter.take_screenshot(page, "ask")
    screenshotter.take_screenshot(screenshotter.open_page("server", "operator"), "console", full_page=True)


def capture_all_pages(screenshotter, hospital):
    page = screenshotter.open_page(hospital, "clinician")
    screenshotter.take_screenshot(page, "welcome")
    for name, question in [("emergency", "My father has crushing chest pain"), ("abstained", "What is kuru?")]:
        submit_question(page, question)
        screenshotter.take_screenshot(page, name)
    turn = submit_question(page, "I found a lump in my breast. What should I do?")
    screenshotter.take_screenshot(page, "answer")
    for name, button in [("source", "Source 1"), ("how", "How this was answered"), ("report", "Report a wrong answer")]:
        turn.get_by_role("button", name=button).first.click()
        screenshotter.take_screenshot(page, name)
        page.keyboard.press("Escape")
    for name, service_directory, role in [
        ("consortium", "server", "operator"),
        ("hospital", hospital, "administrator"),
    ]:
        page = screenshotter.open_page(service_directory, role)
        for view in page.get_by_role("navigation").get_by_role("link").all():
            view.click()
            page.get_by_role("heading", level=1, name=view.inner_text()).wait_for()
            fill_view(page, view.inner_text())
            screenshotter.take_screenshot(page, f"{name}-{view.get_attribute('href')[1:]}", full_page=True)
    page.get_by_role("button", name="Sign out").click()
    page.get_by_role("button", name="Sign in").wait_for()
    screenshotter.take_screenshot(page, "sign-in")


def fill_view(page, view):
    """Fill the views that begin empty. Nothing is stored."""
    if view == "Import":
        page.get_by_label("Files", exact=True).set_input_files(
            {"name": "a.txt", "mimeType": "text/plain", "buffer": NOTE.encode()}
        )
        page.get_by_role("button", name="Preview").click()
        page.get_by_role("deletion").first.wait_for()
    elif view == "Cases":
        page.get_by_role("searchbox").fill("lump breast")
        page.keyboard.press("Enter")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--home", type=Path, default=get_default_demo_home(), help="the demo's home directory")
    parser.add_argument("--all", type=Path, metavar="DIR", help="put every page here, and leave the README's alone")
    options = parser.parse_args()
    if not (directory := options.home / "demo.json").exists() or not find_chromium():
        sys.exit(
            CHROMIUM_MISSING if directory.exists() else f"no demo is ready in {options.home}; start one, or give --home"
        )
    network, output_directory = options.home / "network", options.all or DOCS
    hospital = Path("hospitals", json.loads(directory.read_text())["hospitals"][0]["name"])
    output_directory.mkdir(parents=True, exist_ok=True)
    with launch_chromium() as browser:
        if not options.all:
            capture_readme_pages(
                Screenshotter(
                    browser,
                    network,
                    output_directory,
                    viewport={"width": 1180, "height": 1080},
                    device_scale_factor=1.5,
                )
            )
            return
        for (name, size), theme in itertools.product({"wide": WIDE, "narrow": NARROW}.items(), ("light", "dark")):
            capture_all_pages(
                Screenshotter(
                    browser, network, output_directory, f"-{name}-{theme}", viewport=size, color_scheme=theme
                ),
                hospital,
            )


if __name__ == "__main__":
    main()
