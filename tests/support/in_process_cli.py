"""The `foodsignal` command, run in the test's own process."""

from typer.testing import CliRunner

from foodsignal.settings import ENV_PREFIX
from foodsignal_console.cli.main import app
from tests.support.system import URL_SETTING_NAMES, parse_json_lines


class InProcessCli:
    """Runs commands with the settings of `cli`, without the seconds that a new process takes.

    A `UserError` propagates to the test, and log messages go to `caplog`.
    """

    def __init__(self, cli):
        self._cli = cli

    def run(self, *arguments, input=None, **settings):
        """Run a command that must succeed, and return its standard output."""
        process_options = self._cli.build_process_options(arguments, settings)
        unset_urls = dict.fromkeys(ENV_PREFIX + name.upper() for name in URL_SETTING_NAMES)
        result = CliRunner().invoke(
            app,
            list(map(str, arguments)),
            input=input,
            env=unset_urls | process_options["env"],
            catch_exceptions=False,
        )
        assert result.exit_code == 0, result.output
        return result.stdout

    def run_json(self, *arguments, **options):
        return parse_json_lines(self.run(*arguments, "--json", **options))
