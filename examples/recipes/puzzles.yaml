# Whole puzzles for RL, with no engine.
# To evaluate on other puzzles: arena run -c puzzles.yaml --model MODEL
task: puzzle
puzzles:
  # path: lichess
  # max_rating: 1500
  num_puzzles: 1000
  any_themes: [mateIn1, mateIn2]
rewards: {legal: 1, improvement: 0, top_k: 0, format: 0.5, outcome: 2}
