# yaml-language-server: $schema=../schemas/spec.schema.json
# A code reviewer: one call for each pull request, with no history.
# The sample is short, so shrink the window to see it shed:
#   assembler explain specs/review.context.yaml specs/review/inputs.yaml --with window=4k
version: 1
name: review
model: gpt-5.4
window: 128k # less than the model takes, to bound the cost of a call
reserve_output: 15%

inputs:
  title: {type: string, max_tokens: 300}
  description: {type: string, default: "", max_tokens: 8000}
  diff: {type: string, max_tokens: 60000} # a larger diff raises an error, and is never reviewed in part
  languages: {type: array, items: {type: string}}
  related_files: {type: array, default: []}

tiers:
  system:
    content:
      - file: review/instructions.md
    constraints:
      - Comment only on lines that the diff adds or changes, or on code that it breaks.
      - Never repeat a secret that appears in the diff.

  task:
    content:
      - file: review/task.md.j2 # a .j2 file is a template

  skills: # only those for the languages that the change touches
    budget: 20%
    content:
      - file: review/skills/python/SKILL.md
        when: "'python' in languages"
      - file: review/skills/sql/SKILL.md
        when: "'sql' in languages"
      - file: review/skills/typescript/SKILL.md
        when: "'typescript' in languages"

  retrieved:
    budget: 20%
    content:
      - input: related_files # with no scores, the last in the list goes first
        each: "{{ item.path }} ({{ item.relation }}):\n{{ item.code }}"

  background:
    content:
      - file: review/style-guide.md
        cite: true # named, so that a review can point the author to it, but not inlined
