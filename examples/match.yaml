# A short match with no key. It needs Stockfish. Without the `match` section it is the
# Global Chess Challenge's 100 games, judged at depth 20.
task: match
model: random
match:
  opponents:
    - {engine: stockfish, skill: 0, depth: 1, games: 2}
    - {engine: stockfish, skill: 0, depth: 5, games: 2}
  judge: {depth: 10}
