# A qualifying match, then a Swiss among those that rank above the baseline. It needs Stockfish.
task: tournament
models:
  # - {name: my-model, base_url: "http://localhost:8000/v1", template: prompt.jinja}
  - random
  - {name: depth-1, model: stockfish, depth: 1}
  - {name: depth-3, model: stockfish, depth: 3}
  - {name: depth-7, model: stockfish, depth: 7}
  - {name: depth-9, model: stockfish, depth: 9}
match:
  opponents:
    - {engine: stockfish, depth: 2, games: 2}
  judge: {depth: 10}
tournament:
  baseline: random
