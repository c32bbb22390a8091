# Each hook finds the specs through [tool.fcgen], and always runs: a commit that only
# deletes a spec, or only edits generated code, must be checked too.
- id: fcgen-validate
  name: fcgen validate
  description: Check every spec, shapes included.
  entry: fcgen validate
  language: python
  pass_filenames: false
  always_run: true
- id: fcgen-check
  name: fcgen build --check
  description: Fail if generated code is stale, missing or orphaned.
  entry: fcgen build --check
  language: python
  pass_filenames: false
  always_run: true
