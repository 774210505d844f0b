- id: cuferry-check
  name: cuferry check
  description: Prove that structs are laid out alike on the host and the GPU.
  entry: cuferry check --allow-empty
  language: python
  files: \.(h|hh|hpp|hxx|cuh|cu)$
  require_serial: true
