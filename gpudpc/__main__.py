"""Run the command line as `python -m gpudpc`."""

import sys

from gpudpc.cli import main

if __name__ == "__main__":
    sys.exit(main())
