"""Pages made from the code: the API reference, and any source file that the manual links to."""

import os
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DECLARATION = re.compile(
    r"^(?:(?:class|struct|enum class|using) (\w+)(?![\w ]*;)|(?!namespace)\w[^(=;\n]* (\w+)\()",
    re.M,
)
SOLUTIONS = [ROOT / "examples/exercises", ROOT / "examples/track/solution", ROOT / "tests/course"]
IS_HANDOUT = not (ROOT / "tests/course").exists()


def is_withheld(path: Path) -> bool:
    """Whether it holds the course's solutions, or is a source file that a handout leaves out."""
    if IS_HANDOUT and not path.exists() and not path.is_relative_to(ROOT / "docs"):
        return True
    return any(path.is_relative_to(folder) for folder in SOLUTIONS)


def public_headers() -> list[Path]:
    """All that clearhead.hpp reaches."""
    found = [ROOT / "clearhead.hpp"]
    for header in found:
        for included in re.findall(r'^#include "(.*)"', header.read_text("utf-8"), re.M):
            if (path := (header.parent / included).resolve()) not in found:
                found.append(path)
    return sorted(found)


def names_in(header: Path) -> list[str]:
    declared = DECLARATION.findall(header.read_text("utf-8"))
    return list(dict.fromkeys(kind or function for kind, function in declared))


def page_name(path: Path) -> str:
    return f"source/{path.relative_to(ROOT).as_posix().replace('/.', '/').lstrip('.')}.md"


def reference_index() -> str:
    rows = [
        f"| [{header.relative_to(ROOT)}](../{header.relative_to(ROOT)}) | "
        + ", ".join(f"`{name}`" for name in names)
        + " |"
        for header in public_headers()
        if (names := names_in(header))
    ]
    return (
        "# API reference\n\nEvery public header, with the names that it declares. "
        "[The API page](api.md) is a guide to them.\n\n| header | declares |\n|---|---|\n"
    ) + "\n".join(rows)


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_file() and path.suffix != ".md")


def source_page(path: Path) -> str:
    title = f"# `{path.relative_to(ROOT)}`\n\n"
    if path.is_dir():
        here = os.path.dirname(page_name(path))
        links = [(file.name, os.path.relpath(page_name(file), here)) for file in files_in(path)]
        return title + "".join(f"- [{name}]({link})\n" for name, link in links)
    language = {".py": "python", ".sh": "bash", ".toml": "toml"}.get(path.suffix, "text")
    if path.suffix in (".cpp", ".hpp", ".cu", ".cuh"):
        language = "cpp"
    return f"{title}~~~~~~{language}\n{path.read_text('utf-8')}~~~~~~\n"
