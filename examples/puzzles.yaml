# Both baselines on 100 mates in two. Uncomment `puzzles` for rated Lichess puzzles.
task: puzzle
models: [random, solver]
# puzzles: {path: lichess}
run:
  trials: 1
