"""The stated limits on how much one command may be asked to do."""

MOST_TRIALS_A_CASE = 10_000
MOST_GAMES = 100_000
"""Against one opponent."""
MOST_TRIALS = 10_000_000
"""The most trials in one run."""
