"""Every relative link in the Markdown files, and every page that another file names, leads somewhere."""

import re
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
FOLDERS = (".ci", "app", "benchmarks", "deploy", "devtools", "docs", "examples", "models")
FILES = [*ROOT.iterdir(), *(path for folder in FOLDERS for path in (ROOT / folder).rglob("*"))]
SOURCE_SUFFIXES = {"", ".conf", ".html", ".js", ".py", ".service", ".toml", ".yml"}


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def anchors(page):
    """As GitHub makes them: lower case, no punctuation, hyphens for spaces, and a number after a repeat."""
    found, seen = set(), Counter()
    for opening, heading in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children)
            slug = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    return found


def links(page):
    parts = (part for token in tokens(page) for part in token.children or [])
    return [target for part in parts if (target := part.attrs.get("href") or part.attrs.get("src"))]


def is_broken(link, folder, page=None):
    address = urlsplit(link)
    if address.scheme:
        return False
    target = folder / unquote(address.path) if address.path else page
    return not target.exists() or bool(address.fragment and unquote(address.fragment) not in anchors(target))


def test_every_link_in_the_markdown_files_leads_somewhere():
    found = [(page, link) for page in FILES if page.suffix == ".md" for link in links(page)]
    assert len(found) > 100
    assert [f"{page.relative_to(ROOT)}: {link}" for page, link in found if is_broken(link, page.parent, page)] == []


def test_every_page_named_in_the_source_exists():
    sources = [path for path in FILES if path.is_file() and path.suffix in SOURCE_SUFFIXES]
    pattern = r"\b(?:docs|models)/[\w-]+\.md(?:#[\w-]+)?"
    found = [(path, name) for path in sources for name in re.findall(pattern, path.read_text(errors="ignore"))]
    assert found
    assert [f"{path.relative_to(ROOT)}: {name}" for path, name in found if is_broken(name, ROOT)] == []


def test_the_readme_links_to_every_page():
    linked = {ROOT / urlsplit(link).path for link in links(ROOT / "README.md")}
    assert set((ROOT / "docs").glob("*.md")) - linked == set()


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A door's `key`\n\n```sh\n# In code\n```\n\n"
        "[a](#a-doors-key) [b](page.md#in-code) ![c](gone.png) [d](https://example.org)\n\n"
        "| Cell |\n|---|\n| [e](#gone) |\n"
    )
    assert [link for link in links(page) if is_broken(link, tmp_path, page)] == ["page.md#in-code", "gone.png", "#gone"]
