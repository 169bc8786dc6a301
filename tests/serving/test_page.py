"""The page, in Chromium."""

import shutil

import httpx
import pytest

from tests.serving import fakes

api = pytest.importorskip("playwright.sync_api")
expect = api.expect
PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="module")
def site(shop):
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if program is None:
        pytest.skip("Chromium is not on PATH")
    with api.sync_playwright() as driver, fakes.serving(fakes.Assistant(shop)) as url:
        browser = driver.chromium.launch(executable_path=program)
        yield browser, url
        browser.close()


@pytest.fixture
def page(site, request):
    """Fails a test whose page had a script error, broke its policy or asked another host."""
    browser, url = site
    page, wrong = browser.new_page(**getattr(request, "param", {})), []
    page.on("pageerror", wrong.append)
    page.on("console", lambda line: "Policy" in line.text and wrong.append(line.text))
    page.on("request", lambda asked: url in asked.url or wrong.append(asked.url))
    page.goto(url)
    expect(page.locator("#grid .card")).to_have_count(2)
    yield page
    page.close()
    assert not wrong


def say(page, text):
    page.locator("#text").fill(text)
    page.keyboard.press("Enter")
    expect(page.locator(".assistant").last).to_contain_text(text)


def test_shopping_by_keyboard_alone(page):
    keys, cards = page.keyboard, page.locator("#grid .card")
    expect(page.locator("#text")).to_be_focused()
    for _ in range(3):
        keys.press("Tab")
    keys.press("Enter")
    expect(page.locator(".number")).to_have_text(list("123456"))
    for words in "give-criteria", "type bag", "0.80":
        expect(page.locator("#why")).to_contain_text(words)
    for key in "ArrowDown", "ArrowRight", "ArrowUp":
        keys.press(key)
    expect(cards.nth(1)).to_be_focused()
    keys.press("Enter")
    expect(page.get_by_role("dialog", name="Bag 2")).to_be_visible()
    keys.press("Escape")
    keys.type("/the second\n")
    expect(page.locator("#grid .meant")).to_have_accessible_name("2. Bag 2, 20, the one you mean")
    expect(page.locator(".fact")).to_contain_text("not in the catalogue")
    expect(page.locator("#why section", has_text="when listed")).to_contain_text("0.80")
    assert cards.first.locator("img").evaluate("image => image.naturalWidth") == 40


def test_markup_stays_text(page):
    say(page, "bag <b>now</b>")
    say(page, "the back of the first")
    expect(page.locator(".views img")).to_have_count(2)
    page.locator("#grid .meant").click()
    for place in (
        "#grid .meant .title",
        "#grid .meant .price",
        ".fact",
        "#details h2",
        "#details dl",
    ):
        expect(page.locator(place)).to_contain_text("<b>Bold</b>")
    expect(page.locator("[onerror], #log b, #grid b, #details b")).to_have_count(0)


def test_a_photo_is_shrunk_and_sent(page):
    def choose(name, content):
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Add a photo").press("Enter")
        chooser.value.set_files({"name": name, "mimeType": "image/png", "buffer": content})

    choose("notes.png", b"no picture")
    expect(page.locator(".notice")).to_contain_text("notes.png is not a picture")
    choose("mine.png", fakes.picture(size=(2048, 512)))
    expect(page.locator("#attached")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator(".assistant").last).to_have_text("(1024, 256)")
    expect(page.locator("#attached")).to_be_hidden()


def test_reloading_failing_expiring_and_starting_again(page):
    last = page.locator(".assistant p").last
    say(page, "bag")
    page.reload()
    expect(page.locator(".number")).to_have_count(6)
    page.locator("#text").fill("crash")
    page.keyboard.press("Enter")
    expect(page.locator(".notice")).to_contain_text("failed")
    expect(page.locator("#text")).to_have_value("crash")
    with page.expect_request("**/turns") as sent:
        say(page, "more")
    expect(last).to_have_text("bag | more")
    httpx.delete(sent.value.url.removesuffix("/turns"), trust_env=False)
    say(page, "hat")
    expect(page.locator(".notice").last).to_contain_text("expired")
    expect(last).to_have_text("hat")
    page.get_by_role("button", name="Start again").click()
    say(page, "anew")
    expect(page.locator(".assistant p")).to_have_text(["anew"])


@pytest.mark.parametrize("page", [PHONE], indirect=True)
def test_a_phone_shows_the_list_the_reply_and_the_field_at_once(page):
    say(page, "bag " + "x" * 100)
    for part in (
        *page.locator(".card").all(),
        page.locator(".assistant").last,
        page.locator("#send"),
    ):
        expect(part).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("#why")).to_be_hidden()
    page.get_by_role("button", name="Why?").tap()
    expect(page.get_by_text("give-criteria")).to_be_in_viewport()


def test_the_api_is_described(page):
    page.get_by_role("link", name="API").click()
    photos = page.locator("article", has_text="POST /api/conversations/{id}/photos")
    expect(photos).to_contain_text("photofile")
    expect(page.get_by_role("heading", name="Answer")).to_be_visible()
