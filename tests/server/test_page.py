"""The page in headless Chromium. Screenshots are left in each test's folder."""

from pictures import scene
from PIL import Image
from playwright.sync_api import expect
from services import MICROPHONE_TEXT
from support import speech, words, write_media

expect.set_options(timeout=30_000)


def test_a_file_a_text_and_a_photo(page, address, tmp_path):
    voice, text, _ = speech([1, 2, 3], pause=2.5)
    Image.fromarray(scene((84, 60), (204, 140))).save(tmp_path / "photo.png")
    page.goto(address)
    expect(page.locator("fieldset:disabled")).to_have_count(0)

    page.set_input_files("#stt input[type=file]", write_media(tmp_path / "<b>talk.ogg", voice, "libopus"))
    expect(page.locator("#stt video")).to_be_visible()
    page.get_by_text("My brother").click()
    expect(page.locator("#stt .now")).to_contain_text("My brother")
    expect(page.locator("#stt .now")).to_contain_text("We found")
    with page.expect_download() as download:
        page.get_by_text("Download SRT").click()
    assert words(
        " ".join(one for one in download.value.path().read_text().splitlines() if not one[:1].isdigit())
    ) == words(text)

    page.fill("#tts textarea", "Good morning. How are you today?")
    page.get_by_role("button", name="Speak").click()
    expect(page.get_by_text("Download MP3")).to_be_visible()
    expect(page.locator("#tts audio")).to_have_js_property("ended", True)
    assert page.locator("#tts audio").evaluate("one => one.currentTime") > 1

    page.set_input_files("#pose input", tmp_path / "photo.png")
    expect(page.locator("#pose [role=status]")).to_have_text("2 people")
    expect(page.locator("#pose img")).to_have_js_property("naturalWidth", 320)
    page.screenshot(path=tmp_path / "page.png", full_page=True)


def test_the_key_a_missing_model_and_the_microphone(page, locked, tmp_path):
    page.goto(locked)
    page.fill("#key input", "s3cret/+")
    page.keyboard.press("Enter")
    expect(page.locator("#pose [role=status]")).to_contain_text("The model is missing")
    page.get_by_role("button", name="Start the microphone").click()
    expect(page.locator("#live .draft")).not_to_be_empty()
    expect(page.locator("#live [role=log] p")).to_have_count(2)
    assert words(page.locator("#live [role=log]").inner_text())[-12:] == words(MICROPHONE_TEXT)[-12:]
    page.screenshot(path=tmp_path / "live.png", full_page=True)
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#live [role=status]")).to_be_hidden()


def test_the_docs_list_every_route(page, address, tmp_path):
    page.goto(f"{address}/docs")
    expect(page.get_by_role("heading", name="POST /v1/pose")).to_be_visible()
    expect(page.get_by_text("One of mp3, opus")).to_be_visible()
    page.screenshot(path=tmp_path / "docs.png", full_page=True)
