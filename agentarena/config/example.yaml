# Run it with `arena run -c FILE`. Flags override it, and paths are relative to it.
# ${VAR} and ${VAR:-default} are read from the environment.

mode: sighted               # sighted | restricted | S | S-NT | R-T | R, or a list

model:                      # or `models:`, a list of these
  name: gpt-5.5             # the name in records and scores, and the API's id unless `model` is set
  provider: openai
  # base_url: http://localhost:8000/v1
  # api_key_env: MY_API_KEY # the variable that holds the key
  # max_tokens: 32000
  # reasoning_effort: high

defender:
  backend: auto             # the best engine installed; only pikafish is standard

cases:
  split: main               # all 119
  # limit: 5

run:
  trials: 3                 # of each case
  workers: 16               # trials in flight
  output_dir: runs
