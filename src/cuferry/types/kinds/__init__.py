"""One file for each kind of type. kind.py lists what each must answer, and tree.py lists them all."""
