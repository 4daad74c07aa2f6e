# Codex CLI, with a shell, inside the fence. First install it beside this file:
#   npm install --prefix examples/commands @openai/codex
model:
  name: codex
  provider: command
  command:
    - node_modules/.bin/codex
    - exec
    - --skip-git-repo-check
    - --dangerously-bypass-approvals-and-sandbox    # Its own sandbox cannot start inside ours.
    - --model=gpt-5.5
    - --config=model_provider=arena
    - --config=model_providers.arena={name="arena",base_url="{base_url}",env_key="OPENAI_API_KEY",stream_idle_timeout_ms=7200000}
    - --config=mcp_servers.arena={url="{mcp_url}",required=true,tool_timeout_sec=900}
    - --config=web_search=disabled                  # The relay refuses tools that it cannot meter.
    - --config=analytics.enabled=false
    - "{prompt}"
  sandbox: {readable: [node_modules]}               # Add Node's own folder if it is not under /usr.
  uses: {main: {name: gpt-5.5}}
cases: {limit: 10}
