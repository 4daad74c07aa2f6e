"""How edition 1 read replies, which replaying its records needs. No trial is played in it."""
