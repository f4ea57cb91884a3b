"""Makes MkDocs read the Markdown as GitHub does, and gives the site a search with no server."""

import html
import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

import sources
from latex2mathml.converter import convert
from mkdocs.structure.files import File, InclusionLevel
from sources import ROOT

DOCS = ROOT / "docs"
FROM_THE_ROOT = {
    "index.md": ROOT / "README.md",
    "CONTRIBUTING.md": ROOT / "CONTRIBUTING.md",
    "CHANGELOG.md": ROOT / "CHANGELOG.md",
}
LINK = re.compile(r'(\]\(|<img src=")(?![a-z]+:|#)([^)"#\s]+)')
WHOLE_LINK = re.compile(r"\[([^\[\]]*)\]\((?![a-z]+:|#)([^)#\s]+)[^)]*\)")
ANSWERS = re.compile(r"^<!-- answers -->.*?(?:^<!-- end of answers -->|\Z)", re.M | re.S)
PLAYGROUND = os.environ.get("CLEARHEAD_PLAYGROUND")  # the folder that it was built into, if any
CODE_OR_MATH = re.compile(r"^```math\n(.*?)^```|^```.*?^```|`[^`]+`|\$([^$\n]+)\$", re.M | re.S)

formulas: list[str] = []
sections: list[dict[str, str]] = []


def github_slug(heading: str, _separator: str) -> str:
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def on_config(config: Any) -> None:
    config.mdx_configs["toc"] = {"slugify": github_slug}
    config.extra["has_playground"] = bool(PLAYGROUND)
    for section in config.nav:
        for title, pages in section.items():
            if isinstance(pages, str) and pages.endswith("/*"):
                found = sorted(DOCS.glob(f"{pages}.md"), key=lambda p: (p.stem != "README", p))
                section[title] = [path.relative_to(DOCS).as_posix() for path in found]


def place_in_site(path: Path) -> str:
    for name, original in FROM_THE_ROOT.items():
        if path == original:
            return name
    if path.is_relative_to(DOCS) and path.suffix in (".md", ".svg", ".png"):
        return path.relative_to(DOCS).as_posix()
    return sources.page_name(path)


def public_text(file: Any) -> str:
    """A page without the teacher's answers. A link to a withheld file keeps only its text."""
    folder = FROM_THE_ROOT.get(file.src_uri, DOCS / file.src_uri).parent
    return WHOLE_LINK.sub(
        lambda link: link[1] if sources.is_withheld((folder / link[2]).resolve()) else link[0],
        ANSWERS.sub("", file.content_string),
    )


def on_files(files: Any, config: Any) -> None:
    pages = {name: path.read_text("utf-8") for name, path in FROM_THE_ROOT.items()}
    pages["reference.md"] = sources.reference_index()
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))
    for file in files.documentation_pages():
        file.content_string = public_text(file)
    linked = {
        (FROM_THE_ROOT.get(file.src_uri, DOCS / file.src_uri).parent / target).resolve()
        for file in files.documentation_pages()
        for _, target in LINK.findall(file.content_string)
    }
    linked = {
        path for path in linked if path.exists() and place_in_site(path).startswith("source/")
    }
    linked |= {file for path in linked if path.is_dir() for file in sources.files_in(path)}
    for path in sorted(linked):
        text, unlisted = sources.source_page(path), InclusionLevel.NOT_IN_NAV
        files.append(
            File.generated(config, sources.page_name(path), content=text, inclusion=unlisted)
        )


def set_formula_aside(match: re.Match[str]) -> str:
    block, inline = match.groups()
    if not (block or inline):
        return match[0]
    latex = (block or inline).replace("{aligned}", "{align*}")
    formulas.append(convert(latex, display="block" if block else "inline"))
    return f"FORMULA{len(formulas) - 1}X"


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    name = page.file.src_uri
    if name.startswith("source/"):
        return markdown
    folder = FROM_THE_ROOT.get(name, DOCS / name).parent

    def relink(match: re.Match[str]) -> str:
        path = (folder / match[2]).resolve()
        if not path.exists():  # MkDocs reports it
            return match[0]
        return match[1] + os.path.relpath(place_in_site(path), os.path.dirname(name) or ".")

    return LINK.sub(relink, CODE_OR_MATH.sub(set_formula_aside, markdown))


def plain_text(markup: str) -> str:
    return " ".join(html.unescape(re.sub(r"<[^>]*>|FORMULA\d+X", "", markup)).split())


def on_page_content(markup: str, page: Any, **_: Any) -> str:
    if not page.url.startswith("source/") or page.url.endswith(".hpp.html"):
        parts = re.split(r'<h[1-3] id="([^"]*)">(.*?)</h[1-3]>', markup)
        for anchor, heading, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            title = " › ".join(dict.fromkeys([plain_text(parts[2]), plain_text(heading)]))
            sections.append(
                {"url": f"{page.url}#{anchor}", "title": title, "text": plain_text(text)}
            )
    return re.sub(r"FORMULA(\d+)X", lambda match: formulas[int(match[1])], markup)


def on_post_build(config: Any) -> None:
    # A script and not JSON, since a page that is opened as a file may not fetch another.
    Path(config.site_dir, "search-index.js").write_text(f"const sections = {json.dumps(sections)};")
    if PLAYGROUND:
        shutil.copytree(PLAYGROUND, Path(config.site_dir, "playground"))
