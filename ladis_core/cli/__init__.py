"""The `ladis` command."""

import atexit
import gc
import signal
import sys
from collections.abc import Sequence
from io import TextIOWrapper

from ladis_core.cli.arguments import parse_arguments
from ladis_core.cli.commands import print_message
from ladis_core.errors import LadisError

EXIT_FAILURE = 1
EXIT_INTERRUPTED = 130
GC_THRESHOLD = 200_000  # allocations between collections


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, or in `sys.argv` if that is None, and return its exit status."""
    arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that SIGTERM runs the same cleanup as Ctrl+C
    if isinstance(sys.stdout, TextIOWrapper):  # A pipe on Windows has a legacy encoding, which lacks most file names.
        sys.stdout.reconfigure(errors="backslashreplace")
    if argv is None:  # Garbage collection over torch's modules would take a quarter of a short command's time.
        gc.set_threshold(GC_THRESHOLD)
        atexit.register(gc.freeze)
    try:
        arguments.run(arguments)
    except LadisError as error:
        print_message(str(error))
        return EXIT_FAILURE
    except KeyboardInterrupt:
        print_message("interrupted.")
        return EXIT_INTERRUPTED
    return 0
