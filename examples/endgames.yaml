# The XiangqiBench paper's protocol: 119 endgames, two modes, three trials each.
# Name your model with --model, or change this one.
mode: [sighted, restricted]
model: random
defender: pikafish          # --defender auto runs without it, and is then non-standard
run: {trials: 3}
