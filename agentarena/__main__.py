"""`python -m agentarena` is the `arena` command."""

from agentarena.cli import main

main()
