# Both baselines, once on each of the 119 endgames. It needs no key and no engine.
models: [random, solver]
defender: solver
run:
  trials: 1
