"""Find wrong transfers in CUDA source.

`source` reads the syntax tree, `flow` follows sizes and pointers through each function and records what
happens, and each module of `rules` judges that record.
"""
