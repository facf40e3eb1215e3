"""The model registry: bundle files in a shared store, manifests and promotions in the database."""

import uuid
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

import fsspec
import msgspec
from sqlalchemy import Connection, insert, select

from foodsignal.classifier.bundle import DEFAULT_BUNDLE_DIRECTORY, MANIFEST_FILE, Bundle
from foodsignal.classifier.manifest import Manifest, Provenance
from foodsignal.classifier.model import Model
from foodsignal.settings import ENV_PREFIX, Settings
from foodsignal.storage.database import Database
from foodsignal.storage.locks import acquire_transaction_lock
from foodsignal.storage.sql import insert_missing
from foodsignal_schemas.errors import ConflictError, NotFoundError, UserError
from foodsignal_schemas.messages import SAFETY
from foodsignal_schemas.tables import models, promotions

_STORE_VARIABLE = f"{ENV_PREFIX}MODEL_STORE"


class ModelVersion(msgspec.Struct):
    name: str
    task: str
    champion: bool
    # None for the packaged model.
    added_at: datetime | None
    provenance: Provenance
    # Both are set only for a promoted champion. Without a previous one, the task has no model.
    can_roll_back: bool = False
    previous_champion: str | None = None


class Registry:
    def __init__(self, settings: Settings, database: Database) -> None:
        self.database = database
        store_url = settings.model_store or settings.home / "models"
        try:
            self._filesystem, self._root = fsspec.url_to_fs(store_url)
        except (ImportError, ValueError) as error:
            raise UserError(
                "{variable}: {cause}", variable=_STORE_VARIABLE, cause=str(error)
            ) from None

    def publish_bundle(self, bundle: Bundle) -> None:
        """Upload and register `bundle`, unless an intact copy is already published.

        The row is inserted last, so that no reader sees a partial upload.
        """
        with suppress(UserError):
            self._download_bundle(bundle.name)
            return
        self.upload_bundle(bundle)
        manifest_json = msgspec.json.encode(bundle.manifest).decode()
        row = (bundle.name, bundle.manifest.decision.task, manifest_json, datetime.now(UTC))
        self.database.run_in_transaction(
            lambda connection: insert_missing(connection, models, [row])
        )

    def upload_bundle(self, bundle: Bundle) -> None:
        """Write the files of `bundle` to the store, each under a temporary name first."""
        directory = f"{self._root}/{bundle.name}"
        self._filesystem.makedirs(directory, exist_ok=True)
        for file_name, content in bundle.to_files().items():
            temporary_path = f"{directory}/.{uuid.uuid4().hex}"
            self._filesystem.pipe_file(temporary_path, content)
            self._filesystem.mv(temporary_path, f"{directory}/{file_name}")

    def fetch_bundle(self, name: str | None) -> Bundle:
        """Return the bundle `name` with verified checksums, or the packaged model for None."""
        if name is None or name == _read_packaged_manifest().name:
            return Bundle.load(DEFAULT_BUNDLE_DIRECTORY)
        return self._download_bundle(name)

    def _download_bundle(self, name: str) -> Bundle:
        manifest = self.get_manifest(name)
        directory = f"{self._root}/{name}"
        files = {MANIFEST_FILE: msgspec.json.encode(manifest)}
        try:
            for file_name in manifest.sha256:
                files[file_name] = self._filesystem.cat_file(f"{directory}/{file_name}")
        except OSError as error:
            raise UserError(
                "cannot read the model {name} ({cause}); every machine needs the same {variable}",
                name=name,
                cause=str(error),
                variable=_STORE_VARIABLE,
            ) from None
        return Bundle.from_files(files, directory)

    def get_manifest(self, name: str) -> Manifest:
        """Return the manifest of a published model. Raises `NotFoundError` for any other `name`."""
        query = select(models.c.manifest).where(models.c.name == name)
        with self.database.open_connection() as connection:
            manifest_json = connection.scalar(query)
        if manifest_json is None:
            raise NotFoundError(
                "there is no model {name!r}; list them with `foodsignal models`", name=name
            )
        return Manifest.from_json(manifest_json)

    def list_versions(self) -> list[ModelVersion]:
        """Return the published models, newest first, followed by the packaged model."""
        query = select(models.c.manifest, models.c.added_at).order_by(models.c.added_at.desc())
        with self.database.open_connection() as connection:
            rows = connection.execute(query).all()
        entries = [(Manifest.from_json(row.manifest), row.added_at) for row in rows]
        packaged = _read_packaged_manifest()
        if all(manifest.name != packaged.name for manifest, _ in entries):
            entries.append((packaged, None))

        tasks = {manifest.decision.task for manifest, _ in entries}
        stacks = {task: self.list_champions(task) for task in tasks}
        versions = []
        for manifest, added_at in entries:
            task = manifest.decision.task
            champion, *earlier = (resolve_model_name(name, task) for name in stacks[task])
            version = ModelVersion(
                manifest.name, task, manifest.name == champion, added_at, manifest.provenance
            )
            if version.champion and earlier:
                version.can_roll_back = True
                version.previous_champion = earlier[0]
            versions.append(version)
        return versions

    def list_champions(self, task: str = SAFETY) -> list[str | None]:
        """Return the champion, then the result of each successive rollback. The last is None."""
        with self.database.open_connection() as connection:
            return _replay_promotions(connection, task)

    def get_champion(self, task: str = SAFETY) -> str | None:
        """Return the name of the promoted model of `task`, or None if there is none."""
        return self.list_champions(task)[0]

    def promote_model(self, name: str, actor: str, reason: str) -> None:
        """Make the published model `name` the champion of its task, unless it already is."""
        task = self.get_manifest(name).decision.task
        with self.database.begin_transaction() as connection:
            if lock_champion(connection, task) != name:
                record_promotion(connection, task, name, actor, reason)

    def publish_and_promote(self, bundle: Bundle, actor: str, reason: str) -> None:
        """Verify that `bundle` can score a text, then publish and promote it."""
        Model.from_bundle(bundle).warm_up()
        self.publish_bundle(bundle)
        self.promote_model(bundle.name, actor, reason)

    def roll_back(self, task: str, actor: str, reason: str, expected: str | None = None) -> None:
        """Undo the latest promotion of `task`.

        Raises `ConflictError` if there is none, or if the champion is not the `expected` one.
        """
        with self.database.begin_transaction() as connection:
            champion = lock_champion(connection, task)
            if champion is None:
                raise ConflictError(
                    "no model of {task!r} has been promoted, so none can be rolled back", task=task
                )
            if expected not in (None, champion):
                raise ConflictError(
                    "the champion is now {champion}, not {expected}; nothing was rolled back",
                    champion=champion,
                    expected=expected,
                )
            record_promotion(connection, task, None, actor, reason)


def resolve_model_name(name: str | None, task: str) -> str | None:
    """Return `name`, or for None the model that serves `task` without any promotion."""
    return name or (_read_packaged_manifest().name if task == SAFETY else None)


def lock_champion(connection: Connection, task: str) -> str | None:
    """Return the champion of `task`, and block other promotions until the transaction ends."""
    acquire_transaction_lock(connection, "promotion")
    return _replay_promotions(connection, task)[0]


def record_promotion(
    connection: Connection, task: str, name: str | None, actor: str, reason: str
) -> None:
    """Append a promotion to the history, or a rollback if `name` is None."""
    statement = insert(promotions).values(
        task=task, model=name, decided_by=actor, reason=reason, decided_at=datetime.now(UTC)
    )
    connection.execute(statement)


def _replay_promotions(connection: Connection, task: str) -> list[str | None]:
    """Return the stack of champions, top first. A promotion pushes, and a rollback pops."""
    query = select(promotions.c.model).where(promotions.c.task == task)
    stack: list[str | None] = [None]
    for name in connection.scalars(query.order_by(promotions.c.position)):
        if name:
            stack.append(name)
        else:
            stack.pop()
    return stack[::-1]


@cache
def _read_packaged_manifest() -> Manifest:
    return Manifest.from_json((DEFAULT_BUNDLE_DIRECTORY / MANIFEST_FILE).read_bytes())
