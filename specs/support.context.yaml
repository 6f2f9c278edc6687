# yaml-language-server: $schema=../schemas/spec.schema.json
# A support agent that uses all six tiers. To see it shed:
#   assembler explain specs/support.context.yaml specs/support/inputs.yaml
version: 1
name: support
model: claude-sonnet-4-6
window: 5000 # small, so that the sample sheds; in use, give it 32k or more, and every share scales with it
reserve_output: 10%

inputs:
  customer_id: {type: string, pattern: "^C-[0-9]+$", max_tokens: 10}
  ticket: {type: string, max_tokens: 1500} # a bound on the task lets `assembler validate` prove that it fits
  articles: {default: []}
  messages: {default: []}

tools:
  input: tools
  budget: 28%
  fetch: true # adds a tool with which the model reads back anything that was shed

tiers:
  system: # 1: never shed
    budget: 15%
    content:
      - file: support/policy.md
    constraints:
      - Never refund more than $500 on one order without a supervisor.
      - Never ask for a full card number or a password.
    invariants:
      - Every amount is in US dollars, tax included.

  task: # 2: never shed
    content:
      - template: "Resolve this ticket from customer {{ customer_id }}:\n{{ ticket }}"

  skills: # 3: shed last, and a skill loses its body before its description
    budget: 16%
    content:
      - file: support/skills/*/SKILL.md
      # Lasting notes on this customer. A missing file is empty.
      - memory: support/notes/{{ customer_id }}.md

  retrieved: # 4: lowest score first
    budget: 11% # the ceiling keeps history's room, and so the cache, steady when the articles change
    content:
      - input: articles

  history: # 5: old results are cleared, and old turns become a summary
    input: messages
    budget: {min: 15%}
    keep_recent: 2
    tool_results:
      cap: 8%
      caps: {track_parcel: 5%}

  background: # 6: shed first
    content:
      - file: support/glossary.md
