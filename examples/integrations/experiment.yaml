# One prompt and one model in four frameworks, through a rate shock on day 4.
version: 1
universe: {names: 5, seed: 111}
seeds: [1, 2]
days: 8
history_days: 21
scenario: rate_shock
scenario_start: 4
concurrency: 1  # a local model answers one call at a time
out: ../../tests/fixtures/comparison
agents:
  openai_agents: with_openai_agents.py:agent
  pydantic_ai: with_pydantic_ai.py:agent
  langgraph: with_langgraph.py:agent
  plain_function: with_plain_function.py:agent
  buy_and_hold: buy_and_hold
