import subprocess
import sys

from foodsignal.alerts.outbox import count_unsent
from foodsignal_console.services.alert_actions import AlertAction, perform_alert_action
from foodsignal_console.services.context import AppContext
from foodsignal_console.services.labeling import LabelRequest, label_comment
from foodsignal_streamer.pipeline import Pipeline
from tests.console.services.helpers import create_settings
from tests.support.comments import ILLNESS_TEXT, make_comment, make_records


def test_importing_the_context_loads_no_heavy_library():
    code = "import sys, foodsignal_console.services.context; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"numpy", "sqlalchemy", "pydantic"}.intersection(modules) == set()


def test_loading_the_champion_creates_no_database(tmp_path):
    settings = create_settings(tmp_path)
    with AppContext(settings) as context:
        assert context.load_bundle().name
        assert context.open_existing_database() is None
    assert not settings.sqlite_path.exists()


def test_exit_flushes_the_outbox_after_each_kind_of_write(system):
    def open_context():
        return AppContext(system.settings, system.database)

    with open_context() as context:
        messages = [make_comment("1", ILLNESS_TEXT), make_comment("2", merchant="other")]
        context.pipeline.process_records(make_records(messages))
        assert system.get_events() == []
    assert len(system.get_events()) == 1

    with open_context() as context:
        perform_alert_action(context, "ana", "m", AlertAction("acknowledge"))
    assert len(system.get_events()) == 2

    with open_context() as context:
        label_comment(context, "ana", "2", None, LabelRequest("unsafe", ["illness"]))
    assert len(system.get_events()) == 3


def test_read_only_context_does_not_flush_the_outbox(system, model):
    pipeline = Pipeline(system.settings, system.database, lambda: model)
    pipeline.process_records(make_records([make_comment("1", ILLNESS_TEXT)]))

    with AppContext(system.settings) as context:
        assert count_unsent(context.database) == 1

    assert system.get_events() == []
