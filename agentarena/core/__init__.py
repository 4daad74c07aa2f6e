"""Interfaces, commands, events, modes and the referee. Games and engines import only this."""
