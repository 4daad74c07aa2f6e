# One model, bare and in the OpenAI Agents SDK. First make the agent's own environment:
#   python -m venv examples/commands/.venv && examples/commands/.venv/bin/pip install openai-agents
models:
  - name: gpt-5.5
  - name: agents-sdk
    provider: command
    command: [.venv/bin/python, agents_sdk.py]
    sandbox: {readable: [.venv, agents_sdk.py]}
    uses: {main: {name: gpt-5.5}}
cases: {limit: 10}
