"""Settings, and the decoding of the files that users bring."""
