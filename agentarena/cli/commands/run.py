"""`arena run`."""

from functools import partial
from typing import Annotated

import typer

from agentarena.cli import options
from agentarena.cli.options import ScoreFormat


def run(
    config_file: options.ConfigFile = None,
    task: options.TaskName = None,
    game: options.GameName = None,
    protocol: options.ProtocolName = None,
    mode: options.ModeNames = None,
    model: options.ModelName = None,
    model_id: options.ModelId = None,
    provider: options.ProviderName = None,
    base_url: options.BaseUrl = None,
    api_key_env: options.KeyVariable = None,
    trials: options.Trials = None,
    workers: options.Workers = None,
    output: options.Output = None,
    split: options.Split = None,
    case: options.CaseIds = None,
    limit: options.Limit = None,
    defender: options.Backend = None,
    max_cost: options.MaxCost = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Play only this part of the trials.")
    ] = None,
    dry_run: options.DryRun = False,
    redo: Annotated[
        bool, typer.Option("--redo", help="Set the models' earlier trials aside, and play anew.")
    ] = False,
    assignments: options.Assignments = None,
    form: options.ScoresAs = ScoreFormat.TABLE,
    verbose: options.Verbose = False,
) -> None:
    """Run or resume a suite, then print its scores."""
    from agentarena.cli.display.progress import showing
    from agentarena.running.suite.stages import Suite
    from agentarena.system.stopping import run_blocking

    flags: dict[str, object] = {"task": task, "game": game, "protocol": protocol, "mode": mode}
    flags |= options.endpoint_keys(model_id, provider, base_url, api_key_env)
    flags |= {"run.trials": trials, "run.workers": workers, "run.max_cost": max_cost}
    flags |= {"run.shard": shard, "run.output_dir": output, "defender.backend": defender}
    flags |= {"cases.split": split, "cases.ids": case, "cases.limit": limit}
    config = options.config_from(config_file, flags, assignments, model)
    if dry_run:
        from agentarena.cli.display.run_outcome import show_forecast
        from agentarena.running.suite.forecast import forecast

        show_forecast(run_blocking(partial(forecast, config, redo=redo)), config, form)
        return
    suite = Suite(config, redo=redo)
    with showing(suite.progress):
        report = run_blocking(suite.run, suite.halt)
    from agentarena.cli.display.run_outcome import close_run  # Not before the first call.

    close_run(config, report, suite.halt.cause, form)
