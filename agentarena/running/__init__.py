"""Runs suites: scheduling, retries, spending, and the engine pool."""
