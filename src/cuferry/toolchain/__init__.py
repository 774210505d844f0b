"""Finding and running compilers, and reading what they produce."""
