"""Rewrites the marked tables of some pages from the latest runs. Usage: docs.py FOLDER PAGE...

`<!-- bench NAME -->` stands for all of a benchmark's tables, and `<!-- bench NAME TABLE -->` for one. What follows, up to
`<!-- end -->`, is replaced. It is left alone if that benchmark has not run, has failed, or lacked a peer.
"""

import re
import sys
from pathlib import Path

import records
import render

MARKED = re.compile(
    r"^(<!-- bench (\S+)(?: (\S+))? -->\n).*?^(?=<!-- end -->)",
    re.MULTILINE | re.DOTALL,
)


def rewrite(text: str, folder: Path) -> str:
    """Only the last of a benchmark's blocks gets its caption."""
    last = {match[2]: match.start() for match in MARKED.finditer(text)}

    def renew(match: re.Match[str]) -> str:
        marker, name, wanted = match.groups()
        path = folder / f"{name}.tsv"
        results = records.read(path.read_text(encoding="utf-8") if path.exists() else "")
        tables = [render.markdown(table) for key, table in results.tables.items() if wanted in (None, key)]
        if results.failed or results.missing or not tables:
            print("Left alone:", name, wanted or "")
            return match[0]
        captions = [render.caption(results)] * (match.start() == last[name])
        return "\n".join([marker, *(f"{part}\n" for part in tables + captions), ""])

    return MARKED.sub(renew, text)


if __name__ == "__main__":
    for page in map(Path, sys.argv[2:]):
        before = page.read_text(encoding="utf-8")
        after = rewrite(before, Path(sys.argv[1]))
        if after != before:
            page.write_text(after, encoding="utf-8")
