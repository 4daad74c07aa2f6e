# Both baselines on 100 mates in two. Uncomment `path` for rated Lichess puzzles.
task: puzzle
models: [random, solver]
puzzles:
  # path: lichess
  seed: 0
run:
  trials: 1
