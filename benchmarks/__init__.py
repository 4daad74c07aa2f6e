"""Speed benchmarks, beside `xiangqibench`. docs/performance.md gives each one's method.

A benchmark is a module with `measure(bench)`. Its `ours` and `theirs` run in processes of their
own, the second in the peer's environment, so each function imports what it needs.
"""
