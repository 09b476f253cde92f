"""The `stickbreak` command."""

import logging
import os
import sys
import warnings

from stickbreak.cli.output import in_flags, say


def main() -> None:
    """Run the command. Bad input ends in one message and status 1, Ctrl-C in status 130."""
    warnings.formatwarning = lambda message, *_, **__: in_flags(f"Warning: {message}\n")
    logger = logging.getLogger("stickbreak")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    try:
        from stickbreak.cli.app import app

        app(prog_name="stickbreak")
    except (ValueError, TypeError, OSError) as error:
        say(in_flags(f"Error: {error}"), sys.stderr)
        sys.exit(1)
    except MemoryError:
        say("Error: out of memory. Try fewer --draws, or fewer rows.", sys.stderr)
        sys.exit(1)
    except (KeyboardInterrupt, SystemExit) as ending:
        if getattr(ending, "code", 130) != 130:  # Typer turns Ctrl-C into this status
            raise
        print("Interrupted.", file=sys.stderr, flush=True)
        os._exit(130)  # scratch files are gone by now; an ordinary exit would wait for threads
