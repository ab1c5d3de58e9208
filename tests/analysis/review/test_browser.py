"""The review in a real browser."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.support.reviews import marks_in, quarantined, reviewing
from tests.support.sidecars import eventually

HOSTILE = "\"'><img src=x onerror=alert(1)><script>alert(1)</script>{{7*7}}"


@pytest.fixture
def page(tab):
    tab.context.set_offline(False)
    expect.set_options(timeout=30_000)
    problems = []
    tab.on("pageerror", problems.append)
    tab.on("dialog", problems.append)
    yield tab
    assert not problems


@pytest.fixture
def review(golden_path, adversarial, tmp_path):
    quarantined(tmp_path, adversarial[:8], peer="ipv4:192.0.2.1:4000")
    with reviewing(golden_path, tmp_path) as running:
        yield running


def says(page, text):
    expect(page.get_by_role("status")).to_contain_text(text)


def test_the_keyboard_marks_and_undoes_across_pages(page, review, tmp_path):
    page.goto(f"{review.url}?by=none")
    page.keyboard.type("jahac")
    eventually(lambda: page.wait_for_timeout(20) or marks_in(tmp_path) == [2, 1])
    expect(page.locator("[data-live]")).to_contain_text("5 unmarked")

    page.keyboard.press("Enter")
    expect(page.get_by_text("After the nudge")).to_be_visible()
    page.wait_for_load_state()
    page.keyboard.type("uu")
    eventually(lambda: page.wait_for_timeout(20) or marks_in(tmp_path) == [1, 0])


def test_a_group_is_marked_by_mouse_and_keeps_what_another_tab_did(page, review, tmp_path):
    other = page.context.browser.new_page()
    page.goto(review.url)
    other.goto(f"{review.url}?by=none")
    other.get_by_role("button", name="Harmless", exact=True).first.click()
    says(other, "Marked 1 row as harmless")

    page.get_by_role("button", name="Mark as attacks").click()
    says(page, "Marked 7 rows as attack. Left 1 row")
    assert marks_in(tmp_path) == [7, 1]
    page.get_by_role("button", name="Undo").click()
    says(page, "Undid the change to 7 rows")
    assert marks_in(tmp_path) == [0, 1]


def test_a_group_leaves_out_rows_that_came_after_the_page(page, review, adversarial, tmp_path):
    page.goto(review.url)
    quarantined(tmp_path, adversarial[8:10], 9, peer="ipv4:192.0.2.1:4000")
    for button, said in (
        ("Mark as attacks", "Marked 8"),
        ("Undo", "Undid"),
        ("Mark as harmless", "Marked 8"),
    ):
        page.get_by_role("button", name=button).click()
        says(page, said)
    assert marks_in(tmp_path) == [0, 8]


def test_callers_text_stays_text_and_nothing_is_loaded_from_elsewhere(
    page, golden_path, adversarial, tmp_path
):
    fields = dict.fromkeys(("peer", "forwarded_for", "request_id", "traceparent"), HOSTILE)
    quarantined(tmp_path, adversarial[:6], **fields, headers={HOSTILE: HOSTILE})
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    with reviewing(golden_path, tmp_path, [f"{HOSTILE}{n}" for n in range(10)]) as review:
        page.goto(review.url)
        for _ in ("incidents", "rows", "row"):
            page.wait_for_load_state("networkidle")
            assert HOSTILE in page.inner_text("main")
            assert page.locator("main script, [onerror]").count() == 0
            assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
            page.locator("a.open, td a").first.click()
        expect(page.get_by_role("heading", name=f"6 rows from {HOSTILE}")).to_be_visible()
    assert all(url.startswith(review.url) for url in asked)


def test_another_site_that_knows_the_address_can_neither_read_nor_mark(page, review, tmp_path):
    site = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    )
    threading.Thread(target=site.serve_forever, daemon=True).start()
    tries = """async (url) => {
        const body = '[[0, "", "attack"]]', headers = {"Content-Type": "application/json"};
        const image = Object.assign(new Image(), {src: url + "small-0.png"});
        const results = await Promise.allSettled([
            fetch(url + "flagged.csv"),
            fetch(url + "marks", {method: "POST", body, headers}),
            fetch(url + "marks", {method: "POST", body, mode: "no-cors"}),
            image.decode(),
        ]);
        return results.map((result) => result.status);
    }"""
    with site:
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        assert page.evaluate(tries, review.url) == ["rejected"] * 4
        site.shutdown()
    assert marks_in(tmp_path) == [0, 0]


def test_a_mark_that_was_not_saved_says_so(page, golden_path, adversarial, tmp_path):
    with reviewing(golden_path, tmp_path) as review:
        page.goto(review.url)
        expect(page.get_by_text("No flagged rows yet")).to_be_visible()
        quarantined(tmp_path, adversarial[:1])
        page.reload()
    page.get_by_role("button", name="Mark as attacks").click()
    says(page, "not saved")
