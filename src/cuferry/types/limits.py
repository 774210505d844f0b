"""The stated limits on a type."""

MAX_NESTING = 64
MAX_RANK = 16
# NumPy holds a dtype's size in a C int.
MAX_SIZE = 2**31 - 1
