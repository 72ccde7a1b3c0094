"""Each page's main tasks, in Chromium."""

import json
import os
import re
import tomllib
from contextlib import contextmanager

import pytest
import tomli_w
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from support import oidc_provider
from support.browser import (
    CHROMIUM_MISSING,
    NARROW,
    WIDE,
    create_login_link,
    find_chromium,
    launch_chromium,
    submit_question,
)
from support.demo_process import read_access, read_ledger, run_fedbridge, wait_until
from support.services import get_status

from fedbridge.protocol.client import ApiClient
from fedbridge.protocol.node_admin import AccessLogEntry, EntryPage

MARKUP = '<img src=x onerror="alert(1)">'
LUMP = "I found a lump in my breast. What should I do?"
TIMEOUT = 180_000  # milliseconds


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(CHROMIUM_MISSING)
    expect.set_options(timeout=TIMEOUT)
    with launch_chromium() as launched:
        yield launched


@pytest.fixture
def expected_errors():
    """A test lists here a substring of each console error that it causes on purpose. Any other error fails it."""
    return []


@pytest.fixture
def open_page(browser, expected_errors):
    """A function that opens a URL in a new tab of one browser context."""
    context, errors = browser.new_context(viewport=WIDE, ignore_https_errors=True, reduced_motion="reduce"), []
    context.set_default_timeout(TIMEOUT)
    context.on("console", lambda message: message.type == "error" and errors.append(message.text))
    context.on("weberror", lambda thrown: errors.append(str(thrown.error)))

    def open_tab(url):
        (page := context.new_page()).goto(url)
        return page

    yield open_tab
    context.close()
    assert [error for error in errors if not any(cause in error for cause in expected_errors)] == []
    assert bool(errors) == bool(expected_errors)


def check_accessibility(page):
    """Check both sizes and themes: no serious axe violation, no markup from data, and no horizontal scrolling."""
    expect(page.locator("main .state .spinner")).to_have_count(0)
    for size, theme in ((NARROW, "dark"), (WIDE, "light")):
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=theme)
        violations = Axe().run(page).response["violations"]
        serious = [(v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in ("serious", "critical")]
        assert serious == []
        overflows = "parts => parts.filter(part => part.scrollWidth > part.clientWidth).map(part => part.tagName)"
        assert page.locator(".root, main, dialog").evaluate_all(overflows) == []
    assert page.locator("img[src=x]").count() == 0


def click_button(locator, name):
    locator.get_by_role("button", name=name, exact=True).first.click()


def confirm_dialog(page, action):
    """Confirm the open dialog with the button `action`, and wait for it to close."""
    click_button(page.get_by_role("dialog"), action)
    expect(page.get_by_role("dialog")).to_have_count(0)


def open_view(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()
    expect(page.get_by_role("heading", level=1, name=view)).to_be_focused()


def submit_search(page, text):
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")


def choose_files(page, files):
    uploads = [{"name": name, "mimeType": "text/plain", "buffer": text.encode()} for name, text in files.items()]
    page.get_by_label("Files", exact=True).set_input_files(uploads)


def find_row(page, text):
    return page.get_by_role("row").filter(has_text=text)


def list_readers(home):
    return {
        (r.reader, r.how)
        for r in ApiClient(read_access(home, "administrator")).get("/v1/reads", EntryPage[AccessLogEntry]).entries
    }


def find_files_containing(home, content):
    """Return the directory and stem of each file with `content`. Indexes are skipped: they are large, with no text."""
    files = [path for path in home.rglob("*") if path.is_file() and "-index" not in str(path)]
    return {(path.parent.name, path.stem) for path in files if content in path.read_bytes()}


@contextmanager
def suspend_processes(*processes):
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            process.resume()


@contextmanager
def restart_service(demo, home, **settings):
    """Keep the service in `home` down during the block. The demo then restarts it with `settings` added."""
    config, service = home / "config.toml", demo.find_service_process(home)
    config.write_text(tomli_w.dumps(settings | tomllib.loads(config.read_text())))
    with suspend_processes(service.parent()):
        service.kill()
        wait_until(lambda: service.status() == "zombie")
        yield


@pytest.fixture(scope="module")
def provider():
    with oidc_provider.run_provider() as provider:
        yield provider


def sign_in_with_sso(page, person):
    page.get_by_role("link", name="Use single sign-on").click()
    click_button(page, person)


def test_a_patient_follows_the_demos_link_asks_and_opens_a_citation(demo, open_page, expected_errors):
    printed = re.search(r"Ask, as a patient +(\S+)", demo.output)[1]
    page = open_page(printed)
    expect(page.get_by_label("Your question")).to_be_focused()
    assert "link" not in page.url
    check_accessibility(page)

    turn = submit_question(page, "What are the symptoms of breast cancer?")
    (cited, *_), shown = (
        demo.send_question("What are the symptoms of breast cancer?")[1]["citations"],
        turn.inner_text(),
    )
    assert cited["supporting"][0] in shown and "oncology" not in shown and "Report" not in shown
    check_accessibility(page)
    (citation := turn.get_by_role("button", name="Source 1").first).press("Enter")
    expect(page.get_by_role("dialog").locator("mark")).to_have_text(cited["supporting"])
    expect(page.get_by_role("dialog").get_by_role("blockquote")).to_have_text(cited["text"])
    check_accessibility(page)
    page.keyboard.press("Escape")
    expect(citation).to_be_focused()
    click_button(turn, "How this was answered")
    expect(page.get_by_role("dialog")).to_contain_text("oncology sees the most cases")
    page.keyboard.press("Escape")

    expect(submit_question(page, "How is it treated?").get_by_role("listitem").first).to_contain_text("Breast cancer")
    unknown = submit_question(page, f"What is kuru? {MARKUP}")
    expect(unknown.get_by_role("heading")).to_have_text(f"What is kuru? {MARKUP}")
    expect(unknown.locator(".text")).to_contain_text("I can't answer that from my sources")
    expect(unknown.locator(".note")).to_have_count(0)

    click_button(page, "Sign out")
    expect(page.get_by_text("You have signed out.")).to_be_visible()
    page.goto(printed)
    expect(page.get_by_role("alert").filter(has_text="has been used already")).to_be_visible()
    expected_errors.append("status of 401")
    check_accessibility(page)


def test_an_emergency_notice_does_not_wait_for_the_answer_which_can_be_stopped(demo, open_page):
    page = open_page(create_login_link(demo.gateway, "patient"))
    page.set_viewport_size(NARROW)
    page.get_by_label("Your question").fill("We had been out walking all day. " * 30 + "Now he isn't breathing.")

    with suspend_processes(
        *(demo.find_service_process(demo.get_node_home(hospital["name"])) for hospital in demo.directory["hospitals"])
    ):
        click_button(page, "Send")
        expect(page.get_by_role("alert").filter(has_text="This may be an emergency")).to_be_in_viewport(ratio=0.95)
        click_button(page, "Stop")
        expect(page.get_by_text("Stopped.")).to_be_visible()

    check_accessibility(page)
    click_button(page, "Try again")
    expect(page.get_by_role("button", name="How this was answered")).to_be_visible()


def test_the_policy_stops_markup_even_from_a_script_that_tries(demo, open_page, expected_errors):
    page = open_page(demo.directory["gateway"]["url"])

    thrown = page.evaluate(
        "text => { try { document.body.innerHTML = text } catch ({ name }) { return name } }", MARKUP
    )

    assert thrown == "TypeError"
    expected_errors.append("TrustedHTML")


def test_a_clinician_sees_similar_cases_and_a_report_reaches_only_their_own_console(
    demo, open_page, canary, expected_errors
):
    home = demo.get_node_home("oncology")
    console = open_page(create_login_link(home, "administrator"))
    open_view(console, "Keys")
    click_button(console, "New key")
    console.get_by_label("Name").fill("dr-okafor")
    click_button(console, "Create")
    key = console.get_by_label("The key of dr-okafor").input_value()
    check_accessibility(console)
    console.keyboard.press("Escape")
    page = open_page(read_access(home, "clinician").url)
    page.get_by_label("Key").fill(key)
    page.keyboard.press("Enter")

    turn = submit_question(page, LUMP)
    turn.locator(".sources").filter(has_text="Similar cases").get_by_role("button").first.click()
    expect(page.get_by_role("dialog").get_by_role("blockquote")).to_contain_text(canary)
    page.keyboard.press("Escape")
    click_button(turn, "Report a wrong answer")
    page.get_by_label("What is wrong?").fill(f"Mrs Quillfeather needed a referral. {MARKUP}")
    check_accessibility(page)
    confirm_dialog(page, "Report")

    open_view(console, "Reported answers")
    report = console.get_by_role("article")
    expect(report).to_contain_text(re.compile(f"dr-okafor.*needed a referral. <img.*{re.escape(LUMP)}", re.DOTALL))
    assert "Quillfeather" not in report.inner_text()
    check_accessibility(console)
    assert find_files_containing(demo.home, b"needed a referral") == {("oncology", "reports")}
    click_button(report, "Delete report 1")
    confirm_dialog(console, "Delete")
    expect(console.get_by_text("No reports")).to_be_visible()
    open_view(console, "Who read what")
    expect(find_row(console, "dr-okafor").first).to_contain_text("Answer")
    expect(find_row(console, "administrator").first).to_contain_text("Report")
    check_accessibility(console)

    open_view(console, "Keys")
    click_button(console, "Revoke dr-okafor")
    confirm_dialog(console, "Revoke")
    page.get_by_label("Your question").fill(LUMP)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Your session has ended")).to_be_visible()
    expect(page.get_by_role("article")).to_have_count(0)
    expected_errors.append("status of 401")


def test_an_administrator_checks_withdraws_an_approval_and_pauses(demo, open_page):
    def get_hospital_status():
        return next(hospital for hospital in get_status(demo).hospitals if hospital.name == "general-2")

    page = open_page(create_login_link(demo.get_node_home("general-2"), "administrator"))
    expect(page.get_by_role("region", name="Site policy")).to_contain_text("ff-lora, fedit")
    click_button(page, "Run the checks")

    (questions := page.get_by_role("switch", name="Answer the gateway's questions")).press("Space")
    expect(questions).not_to_be_checked()
    wait_until(lambda: not get_hospital_status().answers)
    expect(questions).to_be_focused()
    page.keyboard.press("Space")
    expect(questions).to_be_checked()
    click_button(page, "Pause")
    wait_until(lambda: get_hospital_status().excuse == "it is paused")
    expect(find_row(page, "Reachability")).to_contain_text("Passed")
    check_accessibility(page)
    click_button(page, "Resume")
    wait_until(lambda: get_hospital_status().answers and not get_hospital_status().excuse)


def test_an_administrator_previews_imports_finds_and_erases(demo, open_page):
    home = demo.get_node_home("general-2")
    page = open_page(create_login_link(home, "administrator"))
    note = f"Patient: Marisol Quillfeather\nMRN: 7048213\n\nShe has had borborygmus since 14 March 2026. {MARKUP}"
    open_view(page, "Import")
    choose_files(page, {"Marisol Quillfeather.txt": note, f"{MARKUP}.xyz": "?"})
    click_button(page, "Preview")

    expect(page.get_by_role("deletion")).to_have_text(["Marisol Quillfeather", "7048213", "14 March 2026"])
    expect(page.get_by_role("listitem")).to_contain_text([f"{MARKUP}.xyz: unknown format", "1 will be added"])
    check_accessibility(page)
    click_button(page, "Import")
    expect(page.get_by_text("Imported: 1 added.")).to_be_visible()

    open_view(page, "Cases")
    submit_search(page, "007048213")
    expect(page.get_by_role("article")).to_contain_text(f"She has had borborygmus since [DATE]. {MARKUP}")
    assert ("administrator", "search") in list_readers(home)
    check_accessibility(page)
    page.get_by_role("button", name="Erase the patient").click()
    click_button(page.get_by_role("dialog"), "Erase")
    expect(page.get_by_role("dialog")).to_contain_text("Erased 1 patient, with 1 case.")
    page.keyboard.press("Escape")
    expect(page.get_by_text("No case matches")).to_be_visible()
    assert not find_files_containing(home, b"Quillfeather") | find_files_containing(home, b"borborygmus")

    submit_search(page, "")
    expect(page.get_by_role("article")).to_have_count(20)
    click_button(page, "Show more")
    expect(page.get_by_role("article")).to_have_count(40)


def test_a_privacy_officer_verifies_and_exports_the_ledger(demo, open_page):
    page = open_page(create_login_link(demo.get_node_home("general-1"), "administrator"))
    open_view(page, "Ledger")
    click_button(page, "Verify")
    click_button(page.get_by_role("dialog"), "Verify")
    last_link = page.get_by_role("dialog").get_by_role("code").inner_text()
    page.keyboard.press("Escape")
    check_accessibility(page)

    with page.expect_download() as saving:
        click_button(page, "Export")

    exported = [json.loads(line) for line in saving.value.path().read_text().splitlines()]
    listed = read_ledger(demo.get_node_home("general-1"))
    assert exported == listed[: len(exported)] and last_link in [entry["chain"] for entry in exported]


def test_an_operator_invites_and_revokes(demo, open_page, tmp_path):
    page = open_page(create_login_link(demo.server, "operator"))
    open_view(page, "Hospitals")
    click_button(page, "Invite a hospital")
    page.get_by_label("Name").fill(MARKUP)
    click_button(page, "Invite")
    expect(page.locator("input:invalid")).to_have_count(1)
    page.get_by_label("Name").fill("st-elsewhere")
    click_button(page, "Invite")
    invitation = page.get_by_label("The invitation for st-elsewhere").input_value()
    page.keyboard.press("Escape")
    expect(find_row(page.get_by_role("region", name="Open invitations"), "st-elsewhere")).to_contain_text("In 7 days")

    run_fedbridge("node", "join", invitation, "--home", tmp_path)

    expect(find_row(page, "st-elsewhere")).to_contain_text(re.compile("Offline.*minute"))
    expect(find_row(page, "oncology")).to_contain_text(re.compile("Ready.*Now"))
    check_accessibility(page)
    click_button(page, "Revoke st-elsewhere")
    confirm_dialog(page, "Revoke")
    expect(find_row(page, "st-elsewhere")).to_have_count(0)
    assert "st-elsewhere" not in [hospital.name for hospital in get_status(demo).hospitals]


def test_an_operator_uploads_finds_and_withdraws_a_document_that_a_patient_sees_as_text(demo, open_page):
    def list_retrieved():
        return demo.send_question("What causes rickets?", model="global")[1]["retrieved"]

    text = f"Rickets is caused by a lack\nof vitamin D [2], says {MARKUP} today."
    document = {"id": "r", "title": "Rickets", "source": MARKUP, "url": "javascript:alert(1)", "text": text}
    page = open_page(create_login_link(demo.server, "operator"))
    open_view(page, "Knowledge")
    click_button(page, "Upload")
    choose_files(page, {"bones.jsonl": json.dumps(document)})
    page.get_by_label("Source", exact=True).fill("Bone Society")
    page.get_by_label("Date").fill("2026-05-04")
    check_accessibility(page)
    click_button(page, "Read the files")
    click_button(page, "Import")
    expect(page.get_by_role("dialog")).to_contain_text("Imported: 1 added.")
    page.keyboard.press("Escape")
    submit_search(page, "VITAMIN rickets")
    expect(page.get_by_role("region", name="1 document")).to_contain_text(MARKUP)
    expect(page.get_by_role("main").get_by_role("link")).to_have_count(0)
    check_accessibility(page)

    for hospital in demo.directory["hospitals"]:
        wait_until(
            lambda name=hospital["name"]: "r" in demo.send_question("What causes rickets?", at=name)[1]["retrieved"]
        )
    patient_page = open_page(create_login_link(demo.gateway, "patient"))
    turn = submit_question(patient_page, "What causes rickets?")
    expect(turn.locator(".text").get_by_role("button")).to_have_text(["1"])
    click_button(turn, "Source 1")
    expect(patient_page.get_by_role("dialog").locator("mark")).to_have_text(text)
    expect(patient_page.get_by_role("definition")).to_have_text([MARKUP, "2026-05-04", "javascript:alert(1)"])
    expect(patient_page.locator("a, img[src=x]")).to_have_count(0)

    click_button(page, "Withdraw Rickets")
    confirm_dialog(page, "Withdraw")
    expect(page.get_by_text("No document has all of those words")).to_be_visible()
    wait_until(lambda: "r" not in list_retrieved())


@pytest.mark.usefixtures("restore_release")
def test_an_operator_watches_a_round_stops_the_run_and_rolls_back(demo, open_page, expected_errors):
    before = get_status(demo)
    page = open_page(create_login_link(demo.server, "operator"))
    click_button(page, "Start a run")
    page.get_by_text("More options").click()
    for label, value in {"Rounds": "50", "Examples a round": "36", "Quorum": "9", "Rank": ""}.items():
        page.get_by_label(label, exact=True).fill(value)
    click_button(page, "Start")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("lower it, or invite more")
    expected_errors.append("status of 409")
    check_accessibility(page)
    page.get_by_label("Quorum").fill("3")
    page.get_by_label("Hospitals at once").fill("3")
    confirm_dialog(page, "Start")

    expect(find_row(page.get_by_role("region", name=f"Round {before.round + 1}"), "oncology")).to_be_visible()
    wait_until(lambda: get_status(demo).round > before.round)
    click_button(page, "Stop the run")
    confirm_dialog(page, "Stop")
    expect(page.get_by_role("button", name="Start a run")).to_be_visible()

    after = get_status(demo)
    assert (after.run.state, after.run.plan.examples, after.run.plan.recipe) == ("stopped", 36, before.run.plan.recipe)
    test = next(r for r in after.rounds if r.release == after.release).parts["oncology"].scores.test
    figures = find_row(page.get_by_role("region", name="Global against personal"), "oncology").get_by_role("cell")
    expect(figures).to_have_text(["oncology", *(f"{loss:.3f}" for loss in (test.base, test.global_, test.personal))])
    page.get_by_role("combobox", name="Hospital").select_option("oncology")
    curve = page.get_by_role("region", name="Validation loss").get_by_role("row")
    expect(curve.nth(1)).to_contain_text(f"{after.rounds[0].parts['oncology'].scores.validation.global_:.3f}")
    check_accessibility(page)

    open_view(page, "Releases")
    earlier = find_row(page, "Kept").first.get_by_role("code").inner_text()
    check_accessibility(page)
    click_button(page, f"Roll back to {earlier}")
    confirm_dialog(page, "Roll back")
    expect(find_row(page, "Serving")).to_contain_text(earlier)
    assert get_status(demo).release.startswith(earlier)


def test_a_question_is_answered_once_its_node_is_back_and_staff_then_sign_on_by_their_groups(
    demo, open_page, provider, expected_errors
):
    home = demo.get_node_home("oncology")
    page = open_page(create_login_link(home, "clinician"))
    page.get_by_label("Your question").fill(LUMP)

    with restart_service(
        demo, home, **provider.settings, oidc_roles={"clinician": ["doctors"], "administrator": ["privacy-office"]}
    ):
        click_button(page, "Send")
        expect(page.get_by_role("alert").filter(has_text="Connection lost")).to_be_visible()
        expect(page.get_by_role("article")).to_contain_text("If it is urgent, call")
        check_accessibility(page)

    expect(page.get_by_role("button", name="Source 1").first).to_be_enabled()
    expect(page.get_by_text("Connection lost")).to_have_count(0)
    expected_errors.append("net::ERR_")
    expected_errors.append("status of 503")  # Until its model is loaded, it isn't ready.
    click_button(page, "Sign out")
    with page.expect_request(re.compile("/authorize")) as authorization:
        sign_in_with_sso(page, "bo")
    assert "prompt=login" in authorization.value.url and "code_challenge_method=S256" in authorization.value.url
    submit_question(page, LUMP)
    assert ("bo@example.org (SSO)", "answer") in list_readers(home)

    console = open_page(f"{read_access(home, 'clinician').url}/console")
    sign_in_with_sso(console, "bo")
    expect(console.get_by_text("Your account is in no group that may use this page")).to_be_visible()
    check_accessibility(console)
    sign_in_with_sso(console, "Deny")
    expect(console.get_by_text("Single sign-on didn't finish")).to_be_visible()
    sign_in_with_sso(console, "ada")
    expect(console.get_by_role("banner")).to_contain_text("ada@example.org")

    click_button(console, "Sign out")
    expect(page.get_by_role("heading", name="Sign in to ask")).to_be_visible()


def test_the_console_recovers_with_its_server_and_an_operator_then_signs_on(demo, open_page, provider, expected_errors):
    page = open_page(create_login_link(demo.server, "operator"))
    expect(page.get_by_text("3 of 3")).to_be_visible()

    with restart_service(demo, demo.server, **provider.settings, oidc_roles={"operator": ["it"]}):
        expect(page.get_by_text("Connection lost")).to_be_visible()
        open_view(page, "Keys")
        expect(page.get_by_role("button", name="Try again")).to_be_visible()

    expect(find_row(page, "gateway")).to_be_visible()
    expected_errors.append("net::ERR_")
    click_button(page, "Sign out")
    sign_in_with_sso(page, "ada")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()


def test_a_page_that_shows_cases_signs_out_when_it_is_idle(demo, open_page):
    page = open_page("about:blank")
    page.clock.install()
    page.goto(create_login_link(demo.get_node_home("general-1"), "administrator"))
    open_view(page, "Cases")

    page.clock.fast_forward("29:00")
    submit_search(page, "")
    page.clock.fast_forward("29:00")
    expect(page.get_by_role("article")).to_have_count(20)
    page.clock.fast_forward("02:00")

    expect(page.get_by_text("after 30 minutes without activity")).to_be_visible()
