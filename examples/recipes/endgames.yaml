# Xiangqi endgames for RL, with no engine. Legal play earns something, and a win far more.
# It trains on generated mates. To evaluate on the benchmark: arena run -c endgames.yaml --model MODEL
task: endgame
protocol: plain
defender: solver
rewards: {legal: 1, improvement: 0, top_k: 0, format: 0.5, outcome: 2}
