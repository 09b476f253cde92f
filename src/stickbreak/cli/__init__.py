"""The `stickbreak` command."""

import os
import sys
import warnings

from stickbreak.cli.output import say


def main() -> None:
    """Run the command. Bad input ends in one message and status 1, Ctrl-C in status 130."""
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        from stickbreak.cli.app import app

        app(prog_name="stickbreak")
    except (ValueError, TypeError, OSError) as error:
        say(f"Error: {error}", sys.stderr)
        sys.exit(1)
    except MemoryError:
        say("Error: out of memory. Try fewer --draws, or fewer rows.", sys.stderr)
        sys.exit(1)
    except (KeyboardInterrupt, SystemExit) as ending:
        if getattr(ending, "code", 130) != 130:  # Typer turns Ctrl-C into this status
            raise
        print("Interrupted.", file=sys.stderr, flush=True)
        os._exit(130)  # scratch files are gone by now; an ordinary exit would wait for threads
