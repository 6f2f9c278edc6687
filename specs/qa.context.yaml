# yaml-language-server: $schema=../schemas/spec.schema.json
# Question answering over search results: pass every hit, and the best ones that fit are sent.
#   assembler explain specs/qa.context.yaml specs/qa/inputs.yaml
version: 1
name: qa
model: gemini-3.5-flash
window: 4000 # small, so that the sample sheds; leave it out to use the model's own
reserve_output: 1000
cache: false # questions share only the short instructions, which are under the model's cache minimum

request: # further arguments for the SDK
  thinking_config: {thinking_budget: 512} # comes out of reserve_output

inputs:
  question: {type: string, minLength: 1, max_tokens: 200}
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
    budget: 19%
    content:
      - input: documents
