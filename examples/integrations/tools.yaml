version: 1
universe: {names: 3, seed: 111}
seeds: [1]
days: 2
history_days: 21
out: ../../tests/fixtures/tool_call
agents:
  analyst: with_tools.py:agent
