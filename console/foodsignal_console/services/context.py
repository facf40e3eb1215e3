"""The application context: the settings, and the resources that are opened from them."""

from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from foodsignal_schemas.constants import SAFETY

# Each resource imports its own module, so that a command pays only for what it uses, and so that
# a background job can limit NumPy's thread pools before NumPy loads.
if TYPE_CHECKING:
    from foodsignal.alerts.actions import AlertActions
    from foodsignal.classifier.bundle import Bundle
    from foodsignal.classifier.model import Model
    from foodsignal.comments.corrections import Corrector
    from foodsignal.registry import Registry
    from foodsignal.settings import Settings
    from foodsignal.storage.database import Database
    from foodsignal_streamer.pipeline import Pipeline
    from foodsignal_trainer.recommender.service import RecommendationServiceLoader


class AppContext:
    """The resources of one command or process, each opened on first use.

    `settings` defaults to the environment's. `model_directory` names a bundle to use instead of
    the champion. Use the context in a `with` statement: it then flushes the outbox on exit,
    because no worker may be running to relay the events that a command wrote.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        database: Database | None = None,
        *,
        model_directory: Path | None = None,
    ) -> None:
        self._settings = settings
        self._database = database
        self.model_directory = model_directory
        self._may_have_written_events = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        # Read-only commands never contact Redis.
        if self._may_have_written_events and error_type is None and self.settings.redis_url:
            from foodsignal.delivery.redis_relay import flush_outbox

            flush_outbox(self.settings, self.database)

    @property
    def settings(self) -> Settings:
        if self._settings is None:
            from foodsignal.settings import load_settings

            self._settings = load_settings()
        return self._settings

    @property
    def database(self) -> Database:
        """The database, whose tables are created if it has none."""
        if self._database is None:
            from foodsignal.storage.migrate import open_database

            self._database = open_database(self.settings)
        return self._database

    def open_existing_database(self) -> Database | None:
        """Return the database, or None if it has no tables. Creates nothing."""
        settings = self.settings
        if self._database is None and (settings.database_url or settings.sqlite_path.exists()):
            from foodsignal.storage.database import Database
            from foodsignal.storage.migrate import ensure_current_schema, get_schema_revision

            database = Database.from_settings(settings)
            if revision := get_schema_revision(database):
                self._database = ensure_current_schema(database, revision)
        return self._database

    @cached_property
    def registry(self) -> Registry:
        from foodsignal.registry import Registry

        return Registry(self.settings, self.database)

    def load_bundle(self, task: str = SAFETY) -> Bundle:
        """Load the pinned bundle, or else the champion of `task`. Creates no database."""
        from foodsignal.classifier.bundle import DEFAULT_BUNDLE_DIRECTORY, Bundle

        directory = self.model_directory or (self.settings.model if task == SAFETY else None)
        if directory or not self.open_existing_database():
            return Bundle.load(directory or DEFAULT_BUNDLE_DIRECTORY)
        return self.registry.fetch_bundle(self.registry.get_champion(task))

    @property
    def is_model_pinned(self) -> bool:
        """Whether a setting or an option names the safety model, so that promotions are ignored."""
        return bool(self.model_directory or self.settings.model)

    @property
    def model(self) -> Model:
        """The pinned model or else the champion, with the configured threshold."""
        return self._loaded_model

    @cached_property
    def _loaded_model(self) -> Model:
        from foodsignal.classifier.model import Model

        return Model.from_bundle(self.load_bundle()).copy_with_threshold(self.settings.threshold)

    @cached_property
    def corrector(self) -> Corrector:
        from foodsignal.comments.corrections import Corrector

        return Corrector()

    @cached_property
    def pipeline(self) -> Pipeline:
        from foodsignal_streamer.pipeline import Pipeline

        # The model first, so that an invalid one leaves no empty database behind.
        self.model.require_safety()
        pipeline = Pipeline(self.settings, self.database, lambda: self.model)
        self.schedule_outbox_flush()
        return pipeline

    def create_alert_actions(self, actor: str) -> AlertActions:
        """Return the alert operations, recorded in the audit trail under the name `actor`."""
        from foodsignal.alerts.actions import AlertActions

        actions = AlertActions(actor, self.settings, self.database)
        self.schedule_outbox_flush()
        return actions

    def schedule_outbox_flush(self) -> None:
        """Flush the outbox on exit. For services that write events without the pipeline."""
        self._may_have_written_events = True

    @cached_property
    def recommendations(self) -> RecommendationServiceLoader:
        """The stored recommender, which accepts user ids as the producer sent them."""
        from foodsignal.comments.pseudonyms import load_pseudonymizer
        from foodsignal_trainer.recommender.service import RecommendationServiceLoader

        # Deferred until a request names a user, because the first load writes the key.
        get_pseudonymizer = cache(partial(load_pseudonymizer, self.settings, self.database))
        return RecommendationServiceLoader(
            self.database, lambda user_id: get_pseudonymizer()(user_id)
        )
