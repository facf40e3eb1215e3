"""The `foodsignal` command: its subcommands, and the exit status of each kind of error."""

import io
import os
import sys
from typing import NoReturn

import typer

from foodsignal_console.cli.commands import (
    alerts,
    annotate,
    auth,
    classify,
    database,
    demo,
    doctor,
    ingest,
    inspections,
    kafka,
    labels,
    models,
    ranking,
    recommend,
    replay,
    servers,
    subscriptions,
    training,
    watch_terms,
)
from foodsignal_console.runtime.logging_config import configure_logging
from foodsignal_schemas.errors import ServiceUnavailableError, UserError

_EXIT_FAILURE = 1
_EXIT_USAGE = 2
# By the shell's convention, 128 plus the signal's number.
_EXIT_SIGINT = 130
_EXIT_SIGPIPE = 141

app = typer.Typer(
    help="Find food-safety reports in comments, and raise alerts.\n\nExample: foodsignal demo",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
# In the order of `--help`.
for module in (
    demo,
    classify,
    replay,
    ingest,
    alerts,
    ranking,
    inspections,
    watch_terms,
    subscriptions,
    servers,
    auth,
    kafka,
    training,
    labels,
    models,
    annotate,
    recommend,
    database,
    doctor,
):
    app.add_typer(module.app)


def main() -> None:
    configure_logging()
    # Names and quotes may be in any script, so text output is UTF-8, like the JSON output.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        sys.exit(app(prog_name="foodsignal", standalone_mode=False))
    except ServiceUnavailableError as error:
        _exit_with_error(f"{error}; check it with `foodsignal doctor`")
    except typer.TyperException as error:
        message = error.format_message()
        if message.startswith("Usage:"):
            sys.exit(message)
        _exit_with_error(f"{message.rstrip('.')}; see --help", _EXIT_USAGE)
    except BrokenPipeError:
        # The reader, such as `head`, has exited. A normal exit would flush, and fail again.
        os._exit(_EXIT_SIGPIPE)
    except (UserError, OSError) as error:
        _exit_with_error(str(error))
    except KeyboardInterrupt, typer.Abort:
        sys.exit(_EXIT_SIGINT)


def _exit_with_error(message: str, status: int = _EXIT_FAILURE) -> NoReturn:
    print("foodsignal:", " ".join(message.splitlines()), file=sys.stderr)
    sys.exit(status)
