"""The server's page, used in Chromium by mouse, keyboard and input method."""

import base64

import pytest

from cged.text.prose import apply_prose_edits
from cged.text.units import TextUnit
from tests.browser import MARKUP_TEXT, PHONE
from tests.fakes import FakeDiagnoser, make_word_file, read_tracked_changes, run_server

pytestmark = pytest.mark.browser
TEXT = "😀我买了一个书，他比我很高。\n\n我们去很漂亮公园。"
DIAGNOSER = FakeDiagnoser()


@pytest.fixture(scope="module")
def url():
    with run_server(DIAGNOSER) as server_url:
        yield server_url


@pytest.fixture
def open_editor(url, open_page):
    def open_ready(query="", *size):
        page = open_page(url + query, *size)
        page.wait_for_selector("body[data-ready]")
        return page

    return open_ready


def check_text(page, text):
    page.fill("#text", text)
    page.click("#check")
    page.wait_for_selector("#review")
    return page


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def list_paragraphs(page):
    page.wait_for_selector("#review")
    return page.locator(".paragraph > .text").all_text_contents()


def copy_result(page):
    page.click("#copy")
    return page.evaluate("navigator.clipboard.readText()")


def reload_page(page):
    page.reload()
    page.wait_for_selector("body[data-ready]")


def drop_files(page, files):
    script = """files => {
        const dataTransfer = new DataTransfer();
        for (const [name, data] of files) {
            const bytes = Uint8Array.from(atob(data), c => c.charCodeAt());
            dataTransfer.items.add(new File([bytes], name));
        }
        document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    page.evaluate(script, [[name, base64.b64encode(data).decode()] for name, data in files.items()])


def is_on_screen(locator):
    box = locator.bounding_box()
    return 0 <= box["y"] <= PHONE["height"] - box["height"]


def test_editor_keyboard(open_editor):
    page = open_editor()
    page.keyboard.insert_text(TEXT)
    page.keyboard.press("Control+Enter")
    page.wait_for_selector("#review")
    for key in ("Enter", "Tab", "Enter", "Enter"):  # accept, reject, accept
        page.keyboard.press(key)
    assert list_paragraphs(page) == ["😀我买了一本书，他比我很高。", "我们去很漂亮的公园。"]
    page.keyboard.press("Control+z")
    assert page.text_content("#status") == "1 of 3 left"
    click_button(page, "Undo 2")
    click_button(page, "Accept 2")
    assert copy_result(page) == "😀我买了一本书，他比我高。\n\n我们去很漂亮公园。"


def test_editor_accept_all(open_editor):
    text = f"# 日记\n{MARKUP_TEXT}，想结婚她。他**学习**在图书馆，去见面朋友。\n\n- 一个书\n再见\n"
    [prediction] = FakeDiagnoser().predict([TextUnit("1", text)])
    page = check_text(open_editor(), text)
    page.click("#accept-all")
    assert copy_result(page) == apply_prose_edits(text, prediction.fix) != text
    assert page.locator(".reason:not(.decided)").count() == 2  # no fix; a fix across markup
    assert (page.title(), page.locator("img, main b").count()) == ("Check your Chinese", 0)
    page.click("#undo")
    assert copy_result(page) == text


def test_editor_alternatives_and_suggestions(open_editor):
    page = check_text(open_editor(), "非常喜欢一个书")
    assert page.locator(".reason").count() == 1
    page.check("#suggestions")
    assert page.text_content("#status") == "1 of 1 left"
    click_button(page, "Use the guess a")
    click_button(page, "个 → 些 1")
    assert list_paragraphs(page) == ["很喜欢一些书"]


def test_editor_history(open_editor):
    page = check_text(open_editor(), "一个书，他比我很高")
    click_button(page, "Accept 1")
    page.go_back()
    assert page.input_value("#text") == "一本书，他比我很高"
    page.go_forward()
    assert page.is_visible("#review")


def test_editor_input_method(open_editor):
    page, bodies = open_editor(), []
    page.expose_function("recordBody", bodies.append)
    page.evaluate("() => { const f = fetch; fetch = (...x) => (recordBody(x[1].body), f(...x)); }")
    page.keyboard.insert_text("一个")
    session = page.context.new_cdp_session(page)
    session.send("Input.imeSetComposition", {"text": "shu", "selectionStart": 3, "selectionEnd": 3})
    page.keyboard.press("Control+Enter")
    page.keyboard.insert_text("书")
    page.keyboard.press("Control+Enter")
    assert (list_paragraphs(page), len(bodies)) == (["一个书"], 1)


def test_editor_state_survives_reload(open_editor):
    page = open_editor()
    page.fill("#text", TEXT)
    reload_page(page)
    assert page.input_value("#text") == TEXT
    page.click("#check")
    click_button(page, "Accept 1")
    click_button(page, "Reject 2")
    reload_page(page)
    assert list_paragraphs(page)[0] == "😀我买了一本书，他比我很高。"
    page.click("#language")
    page.wait_for_selector("html[lang=zh] .reason")
    assert page.locator(".choices .note").all_text_contents() == ["已接受", "已拒绝"]
    page.click("#edit")
    page.wait_for_selector("#text")
    assert page.input_value("#text") == TEXT.replace("个", "本")


def test_editor_settings_and_clear(open_editor):
    page = open_editor()
    page.click("summary")
    page.fill("[name=neverFlag]", "个")
    page.fill("[name=replacements]", "帐号 → 账号")
    page.uncheck("[value=comparison]")
    reload_page(page)
    check_text(page, "一个书，比我很高，帐号")
    assert page.locator(".change").all_text_contents() == ["帐号 → 账号"]
    page.once("dialog", lambda dialog: dialog.accept())
    page.click("#clear")
    reload_page(page)
    assert (page.input_value("#text"), page.input_value("[name=neverFlag]")) == ("", "")
    assert page.is_checked("[value=comparison]")


def test_editor_rejection_survives_new_check(open_editor):
    page = check_text(open_editor(), "我买了一个书，他比我很高。")
    click_button(page, "Reject 1")
    page.click("#edit")
    check_text(page, "昨天我买了一个书。他比我很高。")
    page.click("#accept-all")
    assert list_paragraphs(page) == ["昨天我买了一个书。他比我高。"]


def test_editor_word_download(open_editor):
    page = open_editor()
    drop_files(page, {"王明.docx": make_word_file("一个书", "", "他非常喜欢，比我很高")})
    click_button(page, "Reject 2")
    reload_page(page)
    with page.expect_download() as download:
        page.click("#download")
    assert download.value.suggested_filename == "王明-marked.docx"
    assert read_tracked_changes(download.value.path().read_bytes()) == [["个"], ["本"]]


def test_editor_several_files(open_editor):
    page = open_editor()
    page.fill("#text", "我的草稿")
    drop_files(page, {"a.docx": make_word_file("一个书"), "b.docx": make_word_file("比我很高")})
    assert list_paragraphs(page) == ["一个书"]
    page.click("#edit")
    page.wait_for_selector("#text")
    page.select_option("#sources", label="b.docx")
    assert list_paragraphs(page) == ["比我很高"]
    page.click("#edit")
    page.wait_for_selector("#text")
    assert page.input_value("#text") == "比我很高"
    page.select_option("#sources", label="Typed text")
    assert page.input_value("#text") == "我的草稿"


def test_editor_files_with_equal_names(open_editor):
    page = open_editor()
    drop_files(page, {"a.docx": make_word_file("一个书")})
    page.click("#accept-all")
    drop_files(page, {"a.docx": make_word_file("比我很高")})
    page.wait_for_selector(".text:has-text('比我')")
    assert page.locator("#sources option").all_text_contents()[1:] == ["a.docx", "a (2).docx"]
    page.select_option("#sources", label="a.docx")
    assert list_paragraphs(page) == ["一本书"]


@pytest.mark.parametrize(
    ("name", "message"), [("a.docx", "无法读取 a.docx"), ("a.pdf", "a.pdf 不是 .docx 文件")]
)
def test_editor_bad_file(open_editor, name, message):
    page = open_editor("/?language=zh", PHONE)
    page.fill("#text", TEXT)
    page.click("summary")  # makes the page longer than the screen
    drop_files(page, {name: b"not a zip"})
    assert message in page.wait_for_selector("#error").text_content()
    assert is_on_screen(page.locator("#error"))
    assert page.input_value("#text") == TEXT


def test_editor_hung_server(open_editor):
    page = open_editor()
    try:
        page.fill("#text", "等待")
        page.click("#check")
        assert page.is_editable("#text")
        page.click("#cancel")
        assert page.is_hidden("#busy")
        page.evaluate("() => { const f = AbortSignal.timeout; AbortSignal.timeout = () => f(50); }")
        page.click("#check")
        assert "took too long" in page.wait_for_selector("#error").text_content()
    finally:
        DIAGNOSER.resume.set()


def test_editor_unchecked_text(open_editor):
    page = check_text(open_editor(), "I bought a book.")
    assert page.inner_text(".unchecked") == "Not checked: there are no Chinese characters."
    assert "not checked" in page.text_content("#status")


def test_editor_long_paragraph(open_editor):
    page = check_text(open_editor("", PHONE), ("我们都很好。" * 30 + "他比我很高。") * 3)
    page.keyboard.press("Enter")
    assert is_on_screen(page.locator(".reason:focus-within .mark"))
    assert page.locator(".reason:focus-within .text").text_content() == "他比我很高。"


def test_editor_phone_in_chinese(url, open_editor):
    page = check_text(open_editor("/?language=zh", PHONE), TEXT + "他学习在图书馆。")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    page.locator(".text .mark.M").click()
    assert page.evaluate("document.activeElement.ariaLabel") == "接受 3"
    assert "zh: " in page.text_content(".reason:focus-within")
    loaded = page.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)")
    assert loaded == [f"{url}/api/v1/diagnose"]
