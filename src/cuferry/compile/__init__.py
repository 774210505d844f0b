"""Find compilers, run them, and cache what they make."""
