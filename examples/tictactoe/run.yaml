game: tictactoe
models: [solver, random]
cases: {path: cases.jsonl}
