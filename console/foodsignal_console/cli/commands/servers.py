"""Commands that run until they are stopped."""

from typing import Annotated

from typer import Option, Typer

from foodsignal_console.cli import defaults
from foodsignal_console.cli.lazy_imports import import_lazily
from foodsignal_console.cli.options import (
    ModelDirectory,
)
from foodsignal_console.services.context import AppContext
from foodsignal_schemas.errors import UserError

with import_lazily():
    from foodsignal import settings
    from foodsignal.utils import processes
    from foodsignal_console.runtime import roles
    from foodsignal_console.services import console_access
    from foodsignal_trainer.refresh import run as refresh

app = Typer()

# A quarter of a core that a busy worker also uses. At 19, the share would be under 2%.
_REFRESH_NICENESS = 5

Host = Annotated[str, Option("--host", help="The address to listen on.")]
ConsolePort = Annotated[
    int,
    Option(
        "--port", min=0, max=defaults.MAX_PORT, help="The console's port. 0 selects a free one."
    ),
]
HealthPort = Annotated[
    int | None,
    Option(
        "--port", min=1, max=defaults.MAX_PORT, help="Serve /healthz and /metrics on this port."
    ),
]


@app.command("stream")
def run_worker(
    model_directory: ModelDirectory = None, port: HealthPort = None, host: Host = defaults.HOST
) -> None:
    """Run one worker: consume Kafka, classify, store, and deliver alerts.

    Example: FOODSIGNAL_KAFKA_URL=kafka://localhost:9092 foodsignal stream
    """
    roles.run_worker(settings.load_settings(), model_directory, host, port)


@app.command("trainer")
def run_trainer(
    once: Annotated[bool, Option("--once", help="Refresh now, then exit.")] = False,
    port: HealthPort = None,
    host: Host = defaults.HOST,
) -> None:
    """Refresh the champion from stored labels whenever a refresh is due, and report drift.

    Example: foodsignal trainer --once
    """
    with AppContext() as context:
        if context.settings.model:
            raise UserError(
                f"{settings.ENV_PREFIX}MODEL pins a model;"
                " unset it and use `foodsignal models promote`"
            )
        if once:
            _refresh_champion(context)
        else:
            roles.run_trainer(context.settings, host, port)


@app.command("serve")
def run_console(
    model_directory: ModelDirectory = None,
    port: ConsolePort = defaults.CONSOLE_PORT,
    host: Host = defaults.HOST,
) -> None:
    """Run the console and the HTTP API. The first start prints a sign-in link.

    Example: foodsignal serve --port 8080
    """
    roles.run_console(settings.load_settings(), model_directory, host, port, _print_console_link)


@app.command("up")
def run_all_roles(
    model_directory: ModelDirectory = None,
    port: ConsolePort = defaults.CONSOLE_PORT,
    host: Host = defaults.HOST,
) -> None:
    """Migrate the database, then run every role that the settings allow.

    Example: foodsignal up
    """
    roles.run_all_roles(settings.load_settings(), model_directory, host, port, _print_console_link)


def _refresh_champion(context: AppContext) -> None:
    processes.lower_process_priority(_REFRESH_NICENESS)
    result = refresh.run_refresh(context.registry, context.settings.threshold)
    if result is None:
        raise UserError("another refresh is running; see `foodsignal models history`")
    print(f"{'Promoted' if result.promote else 'Refused'}: {result.reason}")


def _print_console_link(context: AppContext) -> None:
    if admin := console_access.initialize_console(context):
        print(f"Sign in as {admin.name}, once, and set a password: {admin.link}", flush=True)
    else:
        print(f"The console is at {context.settings.console_url}", flush=True)
