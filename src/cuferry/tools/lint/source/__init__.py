"""The syntax tree and its types, read lazily from libclang."""
