"""Parses YAML as people type it, within limits, and says what is wrong in their terms."""

import re
from typing import Any

import yaml

from agentarena.core.errors import UserError

MAX_NODES = 100_000
MAX_DEPTH = 32

# Web pages and Chinese keyboards put these where YAML needs a plain space.
_PASTED_SPACES = re.compile(r"^[ \u00a0\u3000]+|(?<=[:-])[\u00a0\u3000]+", re.MULTILINE)
_VARIABLE = re.compile(r"\$\{[A-Za-z_]\w*(?::-[^}\n]{0,1000}+)?\}")
_CONTENT = re.compile(r"[ \t]*+[^\n#\0]")
_HINTS = {
    "double-quoted scalar": "in double quotes a backslash is an escape; use single quotes",
    "a simple key": "a key needs a plain colon and a space after it",
}


def compose(text: str, name: str) -> yaml.Node | None:
    text = _PASTED_SPACES.sub(lambda found: " " * len(found[0]), text)
    try:
        root: yaml.Node | None = yaml.compose(text, Loader=_Loader)
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a secret.
        line, problem = _explain(error)
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        problem = f"YAML cannot hold the character U+{error.character:04X}"
    except (ValueError, OverflowError):
        raise UserError(f"{name}: has an escape that is no character") from None
    else:
        return root
    raise UserError(f"{name}:{line}: {problem}")


def _explain(error: yaml.MarkedYAMLError) -> tuple[int, str]:
    problem, context = error.problem or "a syntax error", error.context or ""
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    began = error.context_mark.line + 1 if error.context_mark else line
    if "'\\t'" in problem:
        return line, "YAML is indented with spaces, not tabs"
    if "another document" in problem:
        return line, "a config is one document, and a second starts here"
    if "quoted scalar" in context and "found unexpected" in problem:
        return began, "a quote is never closed"
    if "flow" in context and began != line:
        return began, f"a bracket is never closed, or on line {line}: {problem}"
    if "block" in context and "expected <block end>" in problem:
        return line, "this line is not indented like those beside it, or has text after a quote"
    if "mapping values are not allowed" in problem:
        return line, "a colon is out of place; check the indentation and the line above, or quote"
    for sign, hint in _HINTS.items():
        if sign in context:
            return began, hint
    return line, problem


class _Loader(yaml.SafeLoader):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._nodes = self._depth = 0
        self._in_plain_scalar = False
        self._in_variables = {
            place for found in _VARIABLE.finditer(text) for place in range(*found.span())
        }

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._nodes, self._depth = self._nodes + 1, self._depth + 1
        if self._nodes > 2 * MAX_NODES or self._depth > MAX_DEPTH + 1:
            problem = f"the file is over the limit of {MAX_NODES:,} values or {MAX_DEPTH} levels"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.peek_event().start_mark)  # type: ignore[no-untyped-call]
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def scan_to_next_token(self) -> None:
        """YAML allows a tab wherever it is not indentation. PyYAML does not."""
        super().scan_to_next_token()
        while self.peek() == "\t" and (self.flow_level or not self._is_at_indentation()):
            while self.peek() in " \t":
                self.forward()
            super().scan_to_next_token()

    def _is_at_indentation(self) -> bool:
        before = self.buffer[self.pointer - self.column : self.pointer]
        return not before.strip() and bool(_CONTENT.match(self.buffer, self.pointer))

    def scan_plain(self) -> Any:
        self._in_plain_scalar = True
        token = super().scan_plain()
        self._in_plain_scalar = False
        return token

    def peek(self, index: int = 0) -> str:
        """Passes a variable off as letters, or its brace would end `{workers: ${W:-8}}`."""
        if self._in_plain_scalar and self.pointer + index in self._in_variables:
            return "x"
        character: str = self.buffer[self.pointer + index]
        return character
