"""The page, in a real browser."""

import numpy as np

import nccr
from tests.support.poison import TARGET

HOSTILE = "<img src=x onerror=document.title=1>$\\x^$ "


def test_the_page_shows_the_finding_and_keeps_labels_as_text(poisoned, tab, tmp_path):
    labels = np.char.add(HOSTILE, poisoned.y.astype(str))
    result = nccr.scan((poisoned.x, labels), poisoned.model, folder=tmp_path, threads=1)
    address, fetched = (tmp_path / "index.html").as_uri(), []
    tab.on("request", lambda request: fetched.append(request.url))
    tab.goto(address)

    assert tab.title().startswith("Poisoned")
    assert tab.inner_text("body").split()[:2] == ["Poisoned", str(result.suspect.sum())]
    assert f"Class {HOSTILE}{TARGET}:" in tab.inner_text("section h2")
    for selector, count in {
        "img#silhouettes": 1,
        ".scatter img": 1,
        ".trigger img": 3,
        ".group img": 12,
        ".rest img": 12,
    }.items():
        widths = tab.eval_on_selector_all(selector, "all => all.map(img => img.naturalWidth)")
        assert np.count_nonzero(widths) == count
    for kind, suspect in (("group", True), ("rest", False)):
        shown = [int(name) for name in tab.locator(f".{kind} figcaption").all_inner_texts()]
        assert set(result.suspect[shown]) == {suspect}
    assert [url for url in fetched if not url.startswith("data:")] == [address]
    tab.set_viewport_size({"width": 390, "height": 800})
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390
