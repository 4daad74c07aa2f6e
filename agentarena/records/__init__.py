"""The format of a record, where its files go, and the reading of it."""
