"""Whatever writes replies: model endpoints, baselines, Python objects, and a person."""
