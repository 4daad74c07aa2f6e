# Is the model at fault, or the way in which it plays? One model meets the same cases in four ways:
# by typed commands or by tool calls, and with the board in text or as an image alone.
#   arena compare runs --protocols repl tools
#   arena compare runs --observations
model:
  name: gpt-5.5
  provider: openai-responses    # Chat Completions refuses tools to this model while it reasons.
  sweep:
    protocol: [repl, tools]
    observation:
      - {board: text}
      - {board: image, fen: false, legal_moves: none}
