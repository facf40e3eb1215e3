"""The pipeline that both streaming baselines call, so that they do the same work as the worker."""

from foodsignal_console.services.context import AppContext
from foodsignal_streamer.pipeline import Pipeline
from foodsignal_streamer.warm_up import compile_word_lists


def create_pipeline() -> Pipeline:
    context = AppContext()
    context.model.warm_up()
    compile_word_lists()
    return context.pipeline
