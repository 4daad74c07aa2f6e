"""A trainer's processes each open an environment, and all must draw the same puzzles."""

from agentarena.config.schema import Config


def with_fixed_draw(config: Config) -> Config:
    """The config, with seed 0 for its puzzles if it names none."""
    puzzles = config.puzzles.model_copy(update={"seed": config.puzzles.seed or 0})
    return config.model_copy(update={"puzzles": puzzles})
