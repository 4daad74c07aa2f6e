"""`arena export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from agentarena.cli import options
from agentarena.cli.output import UNFINISHED, as_json, tell, write_file
from agentarena.core.text import counted


class Target(StrEnum):
    SFT = "sft"


def export(
    paths: options.RecordPaths,
    to: Annotated[Target, typer.Option(case_sensitive=False, help="sft: won trials as chats.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The file to write.")],
    reasoning: Annotated[
        bool, typer.Option("--reasoning", help="Keep each reply's, as reasoning_content.")
    ] = False,
) -> None:
    """Write records in a form that other tools read."""
    from agentarena.analysis.fine_tuning import WonTrials

    won = WonTrials(paths, with_reasoning=reasoning)
    lines = [f"{as_json(conversation, indent=None)}\n" for conversation in won]
    for path, cause in won.left_out.items():
        tell(f"{path} is left out: {cause}")
    if not lines:
        tell(f"No trial was won, so {output} was not written.")
        raise typer.Exit(UNFINISHED)
    write_file(output, "".join(lines))
    tell(f"Wrote {counted(len(lines), 'conversation')} to {output}.")
