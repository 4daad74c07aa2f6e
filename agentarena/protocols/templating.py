"""Loads a protocol's templates and renders them in a sandbox."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, get_args

from jinja2 import DictLoader, StrictUndefined, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from agentarena.core.errors import UserError, unknown_name
from agentarena.core.events import Event, event_name

SUFFIX = ".jinja"

_EVENT_FIELDS = {event_name(kind): kind.__struct_fields__ for kind in get_args(Event)}


@cache
def built_in_templates(protocol: str) -> Mapping[str, str]:
    return {
        entry.name.removesuffix(SUFFIX): entry.read_text(encoding="utf-8")
        for folder in ("common", protocol)
        for entry in (files(__package__) / "templates" / folder).iterdir()
        if entry.name.endswith(SUFFIX)
    }


class Templates:
    def __init__(
        self, protocol: str, overrides: Mapping[str, str], shared: Mapping[str, Any]
    ) -> None:
        self.sources = {**built_in_templates(protocol), **overrides}
        self._environment = ImmutableSandboxedEnvironment(
            loader=DictLoader(self.sources),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        # Random text would not replay.
        del self._environment.globals["lipsum"], self._environment.filters["random"]
        self._environment.globals.update(shared)
        for name in overrides:
            if name not in built_in_templates(protocol):
                raise UserError(unknown_name("template", name, built_in_templates(protocol)))
            self._check(name)

    def render(self, name: str, variables: Mapping[str, Any]) -> str:
        try:
            return self._environment.get_template(name).render(variables).strip()
        except Exception as error:  # A user's template can raise anything.
            raise UserError(f"the {name} template cannot be rendered: {error}") from error

    def _check(self, name: str) -> None:
        try:
            used = meta.find_undeclared_variables(self._environment.parse(self.sources[name]))
        except TemplateSyntaxError as error:
            raise UserError(f"the {name} template, line {error.lineno}: {error.message}") from None
        known = [*_EVENT_FIELDS.get(name, ()), *self._environment.globals]
        if unknown := sorted(used.difference(known)):
            raise UserError(f"the {name} template: {unknown_name('variable', unknown[0], known)}")
