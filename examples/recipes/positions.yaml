# One judged move in each position: for `arena dataset`, and for RL through make_env. It needs Stockfish.
# To evaluate on other positions: arena run -c positions.yaml --model MODEL
task: position
protocol: kit               # the prompt of tags, read as the challenge's starter kit reads it
positions:
  # path: games.pgn         # or EPD, puzzles, a folder of records, or lichess
  count: 1000
  judge: {depth: 12}
rewards: {legal: 1, improvement: 1, top_k: 1, format: 0.5, outcome: 1, k: 3}
