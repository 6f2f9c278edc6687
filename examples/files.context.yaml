# yaml-language-server: $schema=../schemas/spec.schema.json
# The spec for the example loops: an agent that answers a question about the files in one folder.
version: 1
model: claude-sonnet-4-6
window: 16000
reserve_output: 1000

inputs:
  question: {type: string, max_tokens: 1000}

tools: {input: tools, budget: 15%, fetch: true}

tiers:
  system:
    content:
      - text: You answer questions about a project by reading its files.
    constraints:
      - Name the file that each claim comes from.
  task:
    content:
      - input: question
  history:
    input: messages
