"""`python -m cuferry`."""

import sys

from cuferry.cli import main

if __name__ == "__main__":
    sys.exit(main())
