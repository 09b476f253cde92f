"""Self-contained HTML pages: the answer first, then pictures, assumptions and the command."""
