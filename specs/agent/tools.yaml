# Tools may be written in MCP's shape, as here, or in OpenAI's or Anthropic's.
- name: read_file
  description: Read a text file, with line numbers. Give start and end to read only part of a long file.
  inputSchema:
    type: object
    properties:
      path: {type: string, description: The path from the root of the checkout.}
      start: {type: integer, description: "The first line to read, counting from 1."}
      end: {type: integer, description: The last line to read.}
    required: [path]

- name: search
  description: Find lines that match a regular expression in the files that git tracks. Each hit is given as path:line:text.
  inputSchema:
    type: object
    properties:
      pattern: {type: string, description: "The expression. For example, def parse_\\w+ finds the parsing functions."}
      glob: {type: string, description: "The files to search, such as tests/**/*.py. The default is all of them."}
    required: [pattern]

- name: edit_file
  description: >-
    Replace one passage of a file. The edit fails, and changes nothing, unless the passage occurs exactly once. To
    create a file, leave old empty.
  inputSchema:
    type: object
    properties:
      path: {type: string, description: The path from the root of the checkout.}
      old: {type: string, description: "The text to replace, with its indentation and without line numbers."}
      new: {type: string, description: The text to put in its place.}
    required: [path, old, new]

- name: run
  description: >-
    Run a shell command, and return its output and exit code. Use it for tests, linters and git. For example,
    pytest -x tests/test_api.py stops at the first failure in one file.
  inputSchema:
    type: object
    properties:
      command: {type: string, description: The command line.}
      timeout_seconds: {type: integer, description: When to stop the command. The default is 120.}
    required: [command]

- name: update_plan
  description: Replace the plan that the user sees. Give every step each time, finished ones included.
  inputSchema:
    type: object
    properties:
      steps: {type: array, items: {type: string}, description: "The steps in order, each starting with [x] or [ ]."}
    required: [steps]
