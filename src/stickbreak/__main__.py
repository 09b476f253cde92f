"""`python -m stickbreak`."""

from stickbreak.cli import main

main()
