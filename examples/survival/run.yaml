task: survival
models: [random, {name: depth-1, model: stockfish, depth: 1}]
defender: {backend: stockfish, depth: 4}
run: {trials: 1}
