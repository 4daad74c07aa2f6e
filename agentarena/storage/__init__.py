"""Journals, judgements and summaries, and the making and replaying of records."""
