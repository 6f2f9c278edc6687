# yaml-language-server: $schema=../schemas/spec.schema.json
# A coding agent with a declared split: 15% system, 15% tools and 50% history.
# These are ceilings. The threshold still holds the whole request to 80% of the window.
# The sample is short, so shrink the window to see it shed:
#   assembler explain specs/agent.context.yaml specs/agent/inputs.yaml --with window=6k
version: 1
name: agent
model: gpt-5.4
window: 200k # less than the model takes, to bound the cost of a call; every share scales with it
reserve_output: 12% # one reply may write a whole file

inputs:
  task: {type: string, max_tokens: 20000} # an issue, with the logs that were pasted into it
  messages: {default: []}

tools:
  file: agent/tools.yaml
  budget: 15%
  fetch: true # the model can read a cleared or capped result again
  shorten: true # descriptions lose detail before the budget raises an error

tiers:
  system:
    budget: 15%
    content:
      - file: agent/instructions.md
    constraints:
      - Never push, and never rewrite git history.
      - Never weaken or skip a test to make it pass.

  task:
    content:
      - input: task

  history:
    input: messages
    budget: 50% # conversation and tool results together; docs/recipes.md says what this size trades
    pin: ["^Decision:"] # a message that matches stays word for word
    unanswered: close # after an interrupted run, a call with no result gets one that says so
    tool_results:
      caps: {run: 6%} # command output is long, and a cut keeps its failures and totals
      exempt: [update_plan] # never cleared
