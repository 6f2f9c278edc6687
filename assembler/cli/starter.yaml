# yaml-language-server: $schema=spec.schema.json
version: 1
model: claude-sonnet-4-6 # gives the defaults for api, tokenizer and window
window: 32k # less than the model takes, to bound the cost of a call
reserve_output: 4000 # kept free for the reply
threshold: 80% # above this share of the window, tiers 6 to 3 give way

# With max_tokens on the inputs of tiers 1 and 2, `assembler validate` proves that those tiers fit.
inputs:
  goal: {type: string, max_tokens: 8000}
  documents: {default: []}
  messages: {default: []}

# tools: {input: tools, budget: 15%, fetch: true}

tiers:
  # 1. Standing instructions. Never shed.
  system:
    budget: 15%
    content:
      - text: You are a careful assistant. Answer from the documents that you are given.
      # - file: prompts/policy.md
    constraints:
      - Say so when the documents do not hold the answer.

  # 2. The current task. Never shed.
  task:
    content:
      - template: "Help the user with this goal:\n{{ goal }}"

  # 3. Skills and memory. The last to give way.
  # skills:
  #   budget: 15%
  #   content:
  #     - file: skills/*/SKILL.md
  #     - memory: notes.md

  # 4. Retrieved documents. The least relevant go first.
  retrieved:
    budget: 25%
    content:
      - input: documents

  # 5. The conversation. Old turns become a work log.
  history:
    input: messages

  # 6. What is nice to have. The first to give way.
  # background:
  #   content:
  #     - file: glossary.md
