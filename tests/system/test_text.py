"""What every reader shares: encodings, line endings, compression and limits."""

import bz2
import gzip
import zipfile

import pytest
import zstandard
from agentarena_chess import Chess
from hypothesis import given
from hypothesis import strategies as st

from agentarena import UserError
from agentarena.sources.game_files import read_game_text
from agentarena.sources.rows import RowReader
from agentarena.sources.template_files import read_templates
from agentarena.system import packed_files
from agentarena.system.text_files import read_text, stream_text
from tests.tasks.puzzle.helpers import BACK_RANK

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
PACKERS = [bytes, gzip.compress, bz2.compress, zstandard.compress]
LINES = ["", BACK_RANK, "title: 双炮, 第1局", "Grünfeld, Défense", "1. ♘f3 d5 ½-½", "Мат", "🙂"]


@given(
    lines=st.lists(st.sampled_from(LINES), max_size=40),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(UNICODE),
    pack=st.sampled_from(PACKERS),
)
def test_text_is_the_same_however_it_is_saved(tmp_path_factory, lines, ending, encoding, pack):
    path, lines = tmp_path_factory.getbasetemp() / "text", ["残局 " + "x" * 30, *lines]
    path.write_bytes(pack(ending.join(lines).encode(encoding)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packed_files, "CHUNK", 101)
        assert read_text(path, max_mb=1) == "\n".join(lines)
        with packed_files.opened(path) as file:
            streamed = stream_text(path, packed_files.chunks(path, file, max_mb=1))
            assert "".join(streamed) == "\n".join(lines)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("title,雙炮殺\n", "gbk"),
        ('[Red "许银川"]\n1. 炮二平五 马８进７ 2. 马二进三 车９平８', "gbk"),
        ("Grünfeld, Défense", "cp1252"),
        ("posição “élan” — 5 €", "cp1252"),
        ("Größe", "cp1252"),
        ("name,moves\n中炮,炮二平五 馬８進７\n", "cp950"),
        ("１．Ｃ２＝５", "utf-8"),  # noqa: RUF001
        ("♜ ♞ ♝ ♛ ♚ ♝ ♞ ♜", "utf-8"),
    ],
)
def test_chinese_and_western_encodings_are_told_apart(saved, text, encoding):
    assert read_text(saved(text, encoding), max_mb=1) == text


WORDS = {
    "gbk": "炮 双炮 马后炮 许银川 七星聚会 我的模型 中炮对屏风马 野马操田 馬 雙炮殺 中炮對屏風馬",
    "cp950": "馬 雙炮殺 馬後炮 許銀川 七星聚會 中炮對屏風馬 氣吞關右",
    "cp1252": "Grünfeld Réti Größe Hübner ½-½ café São Muñoz “good” Échec Åström",
}


@pytest.mark.parametrize("encoding", WORDS)
@pytest.mark.parametrize("frame", ["name: {}\n", f"{{}},{BACK_RANK}\n", '[Event "{}"]\n1. e4 *'])
def test_a_word_or_two_in_a_code_page_is_read_rightly_or_refused(saved, encoding, frame):
    for text in map(frame.format, WORDS[encoding].split()):
        path = saved(text, encoding)
        try:
            found = read_text(path, max_mb=1)
        except UserError as error:
            found = str(error)
        assert found in (text, f"{path}:1: is not UTF-8 text; save the file as UTF-8")


@pytest.mark.parametrize(
    "data",
    [
        "a\n\nМат в два хода\n".encode("cp1251"),  # noqa: RUF001
        "双炮\n马后炮\n".encode() + b"caf\xe9\n",
        "a\n\nb".encode("utf-16") + b"\0\0",
        b"a" * 99 + b"\n\n\0",
    ],
    ids=range(4),
)
def test_an_unclear_encoding_is_refused_with_its_line(saved, data):
    with pytest.raises(UserError, match=r"f:3: is not (UTF-\d+ )?text"):
        read_text(saved(data), max_mb=1)


@pytest.mark.parametrize(
    "other", [{"Grünfeld, Défense": "latin-1"}, {"全国象棋个人赛 许银川": "gbk"}]
)
def test_games_joined_from_utf_8_and_another_encoding_keep_their_names(saved, other):
    names = {"Réti": "utf-8-sig", **other, "é": "utf-8-sig"}
    games = [f'[Event "{name}"]\n\n*\n' for name in names]
    path = saved(b"".join(map(str.encode, games, names.values())))
    assert read_game_text(path) == "".join(games)


def test_what_is_not_text_is_named_for_what_it_is(tmp_path):
    with zipfile.ZipFile(tmp_path / "cases.xlsx", "w") as book:
        book.writestr("sheet", "x")
    for name, said in {"cases.xlsx": "save it as CSV", "": "a folder", "no": "No such"}.items():
        with pytest.raises(UserError, match=said):
            read_text(tmp_path / name, max_mb=1)


@pytest.mark.parametrize("pack", PACKERS)
def test_the_size_limit_counts_unpacked_bytes(saved, pack):
    assert len(read_text(saved(pack(b"x" * 2**20)), max_mb=1)) == 2**20
    with pytest.raises(UserError, match="over the limit of 1 MB"):
        read_text(saved(pack(b"x" * (2**20 + 1))), max_mb=1)


@pytest.mark.parametrize("pack", PACKERS[1:])
def test_a_packed_file_that_is_cut_short_is_refused(saved, pack):
    with pytest.raises(UserError, match="damaged or incomplete"):
        read_text(saved(pack(str(list(range(999))).encode())[:-9]), max_mb=1)


@pytest.mark.parametrize(
    ("filler", "said"),
    [
        (b"x" * 64, "f:2: is over the limit of 16 MB"),
        (b" " * 63 + b"\n", "f:2: is over the limit of 16 MB"),
        (b"x" * 63 + b"\n", "200 times its size"),
    ],
    ids=["one line", "blank lines", "rows"],
)
def test_a_table_that_unpacks_without_end_is_refused(saved, monkeypatch, filler, said):
    monkeypatch.setattr(packed_files, "_ANY_RATIO_BELOW_MB", 32)
    frames = [f"{BACK_RANK}\n".encode(), filler * 2**14]
    first, more = map(zstandard.compress, frames)
    path = saved(first + more * 1000)
    with pytest.raises(UserError, match=said), RowReader(path, Chess(), 20 << 10).open() as table:
        list(table.batches)


def templates(path, *, tidy=True):
    return read_templates(path, "system", ".jinja", tidy=tidy)


@pytest.mark.parametrize("encoding", UNICODE)
def test_a_template_is_tidied_unless_its_bytes_matter(saved, encoding):
    path = saved("Move: \r\n\r\n{{ fen }}\t\r\n\r\n", encoding)
    assert templates(path) == {"system": "Move:\n\n{{ fen }}\n"}
    assert templates(path, tidy=False) == {"system": "Move: \n\n{{ fen }}\t\n\n"}


def test_a_templates_encoding_is_never_guessed(saved):
    with pytest.raises(UserError, match="f:2: is not UTF-8 text"):
        templates(saved("Play.\n请走棋: {{ fen }}\n", "gbk"))


def test_a_folder_of_templates_as_windows_and_macos_leave_it(saved):
    saved(b"\0\5", name="set/._system.jinja")
    folder = saved("a", name="set/System.JINJA.txt").parent
    assert templates(folder) == {"system": "a\n"}
    saved("b", name="set/system.jinja")
    with pytest.raises(UserError, match="are one template"):
        templates(folder)
