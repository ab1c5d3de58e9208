"""The docs' links resolve, and the commands that they show exist."""

import re
import shlex
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import typer.main
from markdown_it import MarkdownIt

from nccr.cli import app

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
# The options page shows usage lines with placeholders, which are not commands to run.
PAGES_WITH_EXAMPLES = [page for page in PAGES if page.name != "options.md"]
SOURCE_PATH = re.compile(
    r"(analysis|benchmarks(?!/cache)|deploy|detector|docs|nccr|scripts|serving|tests|toolkit|training)"
    r"/[\w./-]*"
)
# The files that the recipe for a new head has its reader write.
TO_BE_WRITTEN = {"detector/heads/change.py", "training/fitting/heads/change.py"}


def page_name(page):
    return page.relative_to(ROOT).as_posix()


@cache
def tokens_of(page):
    """The page's blocks, each followed by its inline parts."""
    blocks = MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or []))]


def anchors_of(page):
    """The anchors that GitHub makes from the page's headings."""
    tokens, seen, anchors = tokens_of(page), Counter(), set()
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            text = "".join(part.content for part in tokens[index + 1].children)
            slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            anchors.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    return anchors


def links_of(page):
    for token in tokens_of(page):
        if token.type in ("html_block", "html_inline"):
            yield from re.findall(r'(?:src|href)="([^"]+)"', token.content)
        elif target := token.attrGet("href") or token.attrGet("src"):
            yield target


def broken_links(page):
    broken = []
    for link in links_of(page):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = (page.parent / unquote(url.path)).resolve() if url.path else page
        if not target.exists() or (url.fragment and url.fragment not in anchors_of(target)):
            broken.append(link)
    return broken


def examples_of(page):
    """The words after `nccr` in each command line of the page's shell blocks."""
    for token in tokens_of(page):
        if token.type == "fence" and token.info == "sh":
            for line in token.content.replace("\\\n", " ").splitlines():
                if line.startswith("nccr "):
                    yield shlex.split(line, comments=True)[1:]


def unknown_words(words):
    """The subcommands and options in a command line that `nccr` does not have."""
    command, words = typer.main.get_command(app), list(words)
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        name = words.pop(0)
        if name not in command.commands:
            return [name]
        command = command.commands[name]
    known = {"--help"}.union(*(each.opts + each.secondary_opts for each in command.params))
    return [word for word in words if word.startswith("-") and word.split("=")[0] not in known]


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_every_relative_link_and_anchor_resolves(page):
    assert broken_links(page) == []


@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES, ids=page_name)
def test_every_example_uses_commands_and_options_that_exist(page):
    assert [word for words in examples_of(page) for word in unknown_words(words)] == []


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_every_source_file_that_a_page_names_exists(page):
    named = (token.content for token in tokens_of(page) if token.type == "code_inline")
    paths = set(filter(SOURCE_PATH.fullmatch, named)) - TO_BE_WRITTEN
    assert sorted(path for path in paths if not (ROOT / path).exists()) == []


@pytest.mark.parametrize("part", ["guide", "reference", "results"])
def test_each_part_lists_all_its_pages(part):
    index = ROOT / "docs" / part / "README.md"
    others = {page.name for page in index.parent.glob("*.md")} - {index.name}
    assert others <= set(links_of(index))


def test_the_checks_notice_mistakes(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# Cost of `check`\n\n"
        "[a](#cost-of-check), [b](#price), [c](gone.md), [d](https://example.com/gone.md)\n\n"
        '<img src="gone.png">\n\n'
        "```sh\n"
        "nccr study fuzz model.onnx test.npz --rows 5 \\\n  --fpr 0.1  # not --this\n"
        "nccr unfit model.onnx\n"
        "```\n"
    )
    assert broken_links(page) == ["#price", "gone.md", "gone.png"]
    assert [unknown_words(words) for words in examples_of(page)] == [["--fpr"], ["unfit"]]


def test_the_option_reference_is_what_the_commands_give():
    script = [sys.executable, ROOT / "scripts/write-option-reference", "--print"]
    page = (ROOT / "docs/reference/options.md").read_text(encoding="utf-8")
    assert subprocess.check_output(script, encoding="utf-8") == page
