"""`arena play`."""

from agentarena.cli import options
from agentarena.cli.output import show


def play(
    config_file: options.ConfigFile = None,
    task: options.TaskName = None,
    game: options.GameName = None,
    mode: options.ModeName = None,
    case: options.CaseId = None,
    defender: options.Backend = None,
    assignments: options.Assignments = None,
    verbose: options.Verbose = False,
) -> None:
    """Play a case yourself, seeing what a model sees. Type commands without a fence."""
    from agentarena.agents.terminal import TerminalAgent
    from agentarena.running.api import play_one
    from agentarena.tasks import case_set
    from agentarena.tasks.terms import Terms

    flags = {
        "task": task,
        "game": game,
        "mode": mode,
        "cases.ids": case,
        "defender.backend": defender,
    }
    config = options.config_from(config_file, flags, assignments)
    config.models = []
    protocol = Terms.from_config(config, config.modes[0], config.model).protocol
    person = TerminalAgent(protocol, lambda text: show(f"{text}\n"), _read_line)
    summary, record = play_one(config, case_set(config).chosen[0], person)
    person.catch_up(record["messages"])
    show(f"Result: {summary.status}")


def _read_line() -> str:
    # Unbuffered: a thread that holds stdin's lock would abort the interpreter's exit on Ctrl-C.
    print("> ", end="", flush=True)
    with open(0, "rb", buffering=0, closefd=False) as keyboard:
        line = keyboard.readline()
    if not line:
        raise EOFError
    return line.decode(errors="replace")
