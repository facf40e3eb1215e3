"""Promoting a model."""

from pathlib import Path

from foodsignal.classifier.bundle import Bundle
from foodsignal_console.services.context import AppContext
from foodsignal_schemas.errors import UserError
from foodsignal_trainer.baseline import check_beats_constant

_DEFAULT_BUNDLE_NAME = "starter"


def promote_model(
    context: AppContext,
    actor: str,
    name: str,
    reason: str,
    *,
    allow_directory: bool = False,
    force: bool = False,
) -> Bundle:
    """Make the version `name` the champion of its task, and return its bundle.

    With `allow_directory`, `name` may also be a bundle directory. Never set it for a remote
    caller, who must not read this machine's files. Without `force`, raise `UserError` for a
    safety model that is no better than a constant prediction.
    """
    if allow_directory and (Path(name).is_dir() or name == _DEFAULT_BUNDLE_NAME):
        bundle = Bundle.load(Path(name))
    else:
        bundle = context.registry.fetch_bundle(name)
    if not force and (failure := check_beats_constant(bundle.manifest)):
        raise UserError("{failure}, or use `foodsignal models promote --force`", failure=failure)
    context.registry.publish_and_promote(bundle, actor, reason)
    return bundle
