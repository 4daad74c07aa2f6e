"""Puts the files of `web/` and the data into one page."""

import base64
import hashlib
import shutil
from importlib.resources import files
from string import Template
from typing import BinaryIO

import msgspec

from agentarena.report.artwork import Artwork
from agentarena.report.packs import block

_WEB = files(__package__) / "web"
_STYLES = ("base", "figures", "replay")
# They share one scope, and only `main` does anything on being loaded.
_SCRIPTS = (
    *("dom", "words", "data", "charts", "board"),
    *("leaderboard", "map", "diagnosis", "puzzles", "matches", "tournaments"),
    *("listing", "pages", "scene", "transcript", "evaluation", "viewer", "replay", "main"),
)


def write_page(file: BinaryIO, index: object, artwork: Artwork, packs: BinaryIO) -> None:
    """The packs come last, so that the page is in use before the browser has read them all."""
    style = artwork.font_css() + "\n".join(_read(f"{name}.css") for name in _STYLES)
    script = "\n".join(['"use strict";', *(_read(f"{name}.js") for name in _SCRIPTS)])
    head = Template(_read("page.html")).substitute(
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        artwork="".join(artwork.definitions),
        index=block("index", msgspec.json.encode(index)).decode(),
    )
    file.write(head.encode())
    packs.seek(0)
    shutil.copyfileobj(packs, file)
    file.write(b"</body>\n</html>\n")


def _read(name: str) -> str:
    return (_WEB / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"
