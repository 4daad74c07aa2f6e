"""Loads a protocol's templates and renders them, in a sandbox if any is the user's."""

from collections.abc import Mapping, MutableMapping, Sequence
from copy import deepcopy
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import (
    DictLoader,
    Environment,
    StrictUndefined,
    TemplateNotFound,
    TemplateSyntaxError,
    Undefined,
    meta,
    nodes,
)
from jinja2.sandbox import SandboxedEnvironment

from agentarena.core.errors import UserError, unknown_name

SUFFIX = ".jinja"

_GUARDS = ("defined", "undefined", "default", "d")


@cache
def built_in_templates(folders: tuple[str, ...]) -> Mapping[str, str]:
    """Return the sources of the templates in some folders of `templates`, by name."""
    return {
        entry.name.removesuffix(SUFFIX): entry.read_text(encoding="utf-8")
        for folder in folders
        for entry in (files(__package__) / "templates" / folder).iterdir()
        if entry.name.endswith(SUFFIX)
    }


class _Environment(Environment):
    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        """A plain dict: Jinja's chain of them is slow to copy, which every render does."""
        return {**self.globals, **(d or {})}


class _Sandbox(_Environment, SandboxedEnvironment):
    pass


class Templates:
    def __init__(
        self,
        built_in: Mapping[str, str],
        overrides: Mapping[str, str],
        shared: Mapping[str, Any],
        variables: Mapping[str, Sequence[str]],
        *,
        tidy: bool,
    ) -> None:
        """Unless `tidy`, white space is kept as Jinja keeps it by default."""
        self._tidy, self._shared, self._is_sandboxed = tidy, shared, bool(overrides)
        self.sources = {**built_in, **overrides}
        # The sandbox checks every attribute, at a third of a message's cost. Ours need no check.
        self._environment = (_Sandbox if overrides else _Environment)(
            loader=DictLoader(self.sources),
            undefined=StrictUndefined,
            trim_blocks=tidy,
            lstrip_blocks=tidy,
            auto_reload=False,
        )
        # Random text would not replay.
        del self._environment.globals["lipsum"], self._environment.filters["random"]
        self._environment.globals.update(shared)
        self._template = cache(self._environment.get_template)
        for name in overrides:
            if name not in built_in:
                raise UserError(unknown_name("template", name, built_in))
            known = [*variables.get(name, ()), *self._environment.globals]
            undeclared = self.used_by(name).difference(known)
            if unknown := sorted(
                undeclared - _own_names(self._environment.parse(self.sources[name]))
            ):
                problem = unknown_name("variable", unknown[0], known)
                raise UserError(f"the {name} template: {problem}")
            # Until the template sets one of its own names, that is empty, as in plain Jinja.
            self._template(name).globals.update({own: Undefined(name=own) for own in undeclared})

    def render(self, name: str, variables: Mapping[str, Any]) -> str:
        if self._is_sandboxed:  # A template may change a list, but not for the next message.
            given = {**self._shared, **variables}.items()
            variables = {k: deepcopy(v) if isinstance(v, list | dict) else v for k, v in given}
        try:
            text = self._template(name).render(variables)
        except TemplateNotFound as error:
            raise UserError(
                f"the {name} template asks for {error.name!r}; a template cannot read files"
            ) from None
        except Exception as error:  # A user's template can raise anything.
            raise UserError(f"the {name} template cannot be rendered: {error}") from error
        return text.strip() if self._tidy else text

    def used_by(self, name: str) -> set[str]:
        try:
            return meta.find_undeclared_variables(self._environment.parse(self.sources[name]))
        except TemplateSyntaxError as error:
            raise UserError(f"the {name} template, line {error.lineno}: {error.message}") from None


def _own_names(tree: nodes.Template) -> set[str]:
    """Return the names that a template sets in some branch, or is ready to do without."""
    names = {name.name for name in tree.find_all(nodes.Name) if name.ctx == "store"}
    names |= {macro.name for macro in tree.find_all(nodes.Macro)}
    for use in tree.find_all((nodes.Test, nodes.Filter)):
        if use.name in _GUARDS and isinstance(use.node, nodes.Name):
            names.add(use.node.name)
    return names
