- id: validate-context-specs
  name: validate context specs
  description: Checks every context spec, and proves that its protected content fits.
  entry: assembler validate
  language: python
  # A change to an included file can break a spec that is not in the commit, so the hook finds the specs itself.
  pass_filenames: false
  always_run: true
