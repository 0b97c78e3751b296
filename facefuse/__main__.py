"""The `facefuse` command, and `python -m facefuse`."""

import signal


def main() -> None:
    """Load the command line and run it. While it loads there is nothing to tidy, so Ctrl-C just ends the process."""
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from facefuse import cli

    try:
        signal.signal(signal.SIGINT, handler)
        cli.main(prog_name="facefuse")
    except KeyboardInterrupt:  # before click is ready for it, or a second time while it tidies up
        raise SystemExit("Aborted!") from None


if __name__ == "__main__":
    main()
