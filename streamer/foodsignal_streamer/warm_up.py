"""What a worker does once, between loading its model and consuming."""

import ctypes

from foodsignal.classifier.facts import find_facts

# Between them, they reach the word lists of each kind of fact.
_REPORTS = (
    "My wife and I and our two kids ate the chicken, and 3 hours later we were all vomiting. "
    "She is pregnant and went to the hospital by ambulance. I had no fever.",
    "I told them about my peanut allergy, but there were peanuts in it and my throat swelled up.",
    "There was a piece of glass in the soup and it cut my mouth. It smelled of bleach.",
    "昨晚我们三个人吃完火锅两小时后都拉肚子，孩子去医院输液了，菜里还有一只蟑螂。",
)


def compile_word_lists() -> None:
    """Compile the patterns that extract facts, so that the first alerts do not wait for that."""
    for text in _REPORTS:
        find_facts(text, [(0, len(text))], ["illness", "foreign_object", "allergen", "chemical"])


def release_free_memory() -> None:
    """Return the memory that loading the model has freed. Only glibc retains it."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)
