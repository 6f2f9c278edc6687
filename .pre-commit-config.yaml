repos:
  # The hook from .pre-commit-hooks.yaml, run from this checkout in the environment that `make test` builds.
  - repo: local
    hooks:
      - id: validate-context-specs
        name: validate context specs
        entry: .venv/bin/python -m assembler validate --strict
        language: system
        pass_filenames: false
        always_run: true
