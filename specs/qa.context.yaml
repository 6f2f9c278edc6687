# yaml-language-server: $schema=../schemas/spec.schema.json
# Question answering over search results: pass every hit, and the best ones that fit are sent.
# The sample is short, so shrink the window to see it shed:
#   assembler explain specs/qa.context.yaml specs/qa/inputs.yaml --with window=4k
version: 1
name: qa
model: gemini-3.5-flash
window: 32k # less than the model takes, to bound the cost of a call
reserve_output: 25%
cache: false # questions share only the short instructions, which are under the model's cache minimum

request: # further arguments for the SDK
  thinking_config: {thinking_budget: 512} # comes out of reserve_output

inputs:
  question: {type: string, minLength: 1, max_tokens: 4000} # it may quote an alert or a stack trace
  documents: {type: array} # each has text, and a score (higher is better) or a distance (lower is better)

tiers:
  system:
    content:
      - file: qa/instructions.md
    constraints:
      - Answer only from the documents. If they do not hold the answer, say so.
      - Cite a document for every claim, by its id in square brackets.

  task:
    content:
      - template: "Question: {{ question }}"

  retrieved: # duplicates go, then the lowest scores; the document on the boundary keeps its best passages
    budget: 20%
    content:
      - input: documents
