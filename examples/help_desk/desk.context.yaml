# One spec for every shop. What changes least comes first, so that a conversation keeps its cached prefix.
version: 1
model: claude-sonnet-4-6
window: 32000
reserve_output: 1000
log: {path: data/calls.jsonl, content: true}
inputs:
  shop: {type: string}
  customer: {type: string}
  rules: {type: array, items: {type: string}, max_tokens: 500}
  today: {type: string, max_tokens: 20}
tiers:
  system:
    content:
      - text: You answer the customers of a shop. Use only the documents, and give the id of each one that you use.
    constraints:
      - If the documents do not hold the answer, say so.
      - input: rules
  task:
    content:
      - template: Today is {{ today }}.
        position: last
  skills:
    content:
      - memory: data/customers/{{ shop }}/{{ customer }}/notes.md
  retrieved:
    budget: 1000 tokens
    content:
      # BM25's scores are many times the other retriever's. Each entry keeps its own order, and they are fused by rank.
      - {input: by_keyword, top_k: 2}
      - {input: by_meaning, top_k: 2, min_score: 0.05}
  history: {input: messages}
