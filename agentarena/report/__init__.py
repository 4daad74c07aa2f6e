"""The HTML report. Every figure in it comes from `agentarena.analysis`."""
