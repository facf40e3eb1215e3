"""Erasure, from both the pipeline's data and the training data."""

import secrets
from functools import partial
from itertools import batched

import msgspec
from sqlalchemy import Connection

from foodsignal.comments.labels import delete_labelled_texts
from foodsignal.comments.rejects import discard_rejects
from foodsignal.settings import Settings
from foodsignal.storage.database import Database
from foodsignal_console.services import comment_erasure
from foodsignal_console.services.constants import ErasureKind
from foodsignal_schemas.errors import UserError
from foodsignal_schemas.messages import CommentKey
from foodsignal_trainer.recommender.repository import delete_recommender

_BATCH_SIZE = 200


class ErasureResult(msgspec.Struct):
    comments: int
    rejects: int


def erase_data(
    settings: Settings,
    database: Database,
    kind: ErasureKind,
    id_: str,
    platform: str | None,
    *,
    force: bool = False,
) -> ErasureResult:
    """Erase a comment, or all of an author's. Safe to repeat after a failure.

    Raises `NotFoundError` if `id_` is unknown, unless `force` is set.
    """
    id_ = id_.strip()
    if not id_:
        raise UserError("the id is empty")
    keys, reject_ids = comment_erasure.mark_for_erasure(
        settings, database, kind, id_, platform, force=force
    )
    salt = secrets.token_hex(16)
    for batch in batched(keys, _BATCH_SIZE, strict=False):
        database.run_in_transaction(partial(_erase_batch, batch, salt))
    discard_rejects(database, reject_ids)
    comment_erasure.erase_from_streams(settings, database)
    database.purge_deleted_rows()
    return ErasureResult(comments=len(keys), rejects=len(reject_ids))


def _erase_batch(keys: tuple[CommentKey, ...], salt: str, connection: Connection) -> None:
    delete_labelled_texts(connection, comment_erasure.get_all_revision_texts(connection, keys))
    comment_erasure.erase_comments(connection, keys, salt)
    delete_recommender(connection)
