"""Detecting, from a sample, comments in languages that the model does not read."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, reduce
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import msgspec

from foodsignal_schemas.translatable import Translatable

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

LANGUAGE_SAMPLE_SIZE = 500
_MAX_TEXT_LENGTH = 1000
# Most long texts show within this prefix that they are Chinese or English.
_PREFIX_LENGTH = 150
_MIN_UNREAD_SHARE = 0.1
# A language is named if it has this share of the unread texts.
_MIN_NAMED_SHARE = 0.15
# A text is unread if Chinese and English together are less probable than this.
_MAX_READ_PROBABILITY = 0.1
# The identifier labels some Chinese as Cantonese or Wu, and some English as Nigerian Pidgin.
# zxx is text in no language.
_READ_LANGUAGES = frozenset({"en", "pcm", "zh", "yue", "wuu", "zxx"})

_LETTER = re.compile(r"[^\W\d_]")
_WORD = re.compile(r"[^\W\d_]+")
_HAN_RUN = re.compile(r"[\u3400-\u9fff]+")
_KANA_OR_HANGUL = re.compile(r"[\u3041-\u30fa\uac00-\ud7a3]")
# Frequent in English reviews, and rare in other languages: "a", "no", "was" and "is" are not.
_ENGLISH_WORD = re.compile(
    r"\b(?:the|and|with|this|that|they|their|there|were|it|you|your|our|but|not|very|too|have"
    r"|from|after|got|would|here|try|get|good|great|best|nice|love|awesome|amazing|delicious"
    r"|tasty|excellent|worst|food|taste|place|order|sick|of|for|my|at|she|his|about|when|what|just"
    r"|out|only|always|never|ever|really|much|more|less|than|some|been|should|like|well|friendly"
    r"|fresh|quick|slow|poor|cold|rude|dirty|clean|quality|quantity|chicken|lunch|dinner|yummy)\b"
)
_MIN_ENGLISH_WORD_SHARE = 0.1
# Fewer words, such as "Egg nog latte", do not identify a language.
_MIN_ASCII_WORD_COUNT = 4

# The identifier knows more, but assigns rare ones to text that it cannot identify.
_LANGUAGE_NAMES = {
    "ar": Translatable("Arabic"),
    "bn": Translatable("Bengali"),
    "de": Translatable("German"),
    "el": Translatable("Greek"),
    "es": Translatable("Spanish"),
    "fa": Translatable("Persian"),
    "fr": Translatable("French"),
    "he": Translatable("Hebrew"),
    "hi": Translatable("Hindi"),
    "id": Translatable("Indonesian"),
    "it": Translatable("Italian"),
    "ja": Translatable("Japanese"),
    "ko": Translatable("Korean"),
    "ms": Translatable("Malay"),
    "nl": Translatable("Dutch"),
    "pl": Translatable("Polish"),
    "pt": Translatable("Portuguese"),
    "ru": Translatable("Russian"),
    "sv": Translatable("Swedish"),
    "th": Translatable("Thai"),
    "tl": Translatable("Tagalog"),
    "tr": Translatable("Turkish"),
    "uk": Translatable("Ukrainian"),
    "ur": Translatable("Urdu"),
    "vi": Translatable("Vietnamese"),
}


class UnreadLanguages(msgspec.Struct, frozen=True):
    """The part of a sample of comments that is in neither Chinese nor English."""

    share: Annotated[float, msgspec.Meta(description="From 0 to 1, of the comments with words.")]
    languages: Annotated[
        list[str], msgspec.Meta(description="ISO 639-1 codes, most frequent first. May be empty.")
    ]

    @property
    def message(self) -> Translatable:
        names = [_LANGUAGE_NAMES[code] for code in self.languages]
        return Translatable(
            "About {share:.0%} of the comments are in {languages}. The model reads only Chinese "
            "and English, so it misses reports in those comments unless they are translated first.",
            share=self.share,
            languages=reduce(_join_names, names) if names else Translatable("other languages"),
        )


def detect_unread_languages(texts: Sequence[str]) -> UnreadLanguages | None:
    """Return the share of `texts` in other languages than Chinese and English, or None if small.

    At most `LANGUAGE_SAMPLE_SIZE` evenly spaced texts are examined. A text without letters, such
    as an emoji, is not counted.
    """
    sample_size = min(len(texts), LANGUAGE_SAMPLE_SIZE)
    sample = [texts[index * len(texts) // sample_size] for index in range(sample_size)]
    sample = [text[:_MAX_TEXT_LENGTH] for text in sample if _LETTER.search(text)]
    min_unread_count = max(1, _MIN_UNREAD_SHARE * len(sample))
    # The identifier takes a second and 100 MB to load, which most samples do not need.
    candidates = [
        text
        for text in sample
        if _needs_identification(text[:_PREFIX_LENGTH]) and _needs_identification(text)
    ]
    if len(candidates) < min_unread_count:
        return None
    counts = Counter(filter(None, map(_identify_unread_language, candidates)))
    unread_count = counts.total()
    if unread_count < min_unread_count:
        return None
    languages = [
        code
        for code, count in counts.most_common()
        if code in _LANGUAGE_NAMES and count >= _MIN_NAMED_SHARE * unread_count
    ]
    return UnreadLanguages(round(unread_count / len(sample), 2), languages)


def _needs_identification(text: str) -> bool:
    """Return False if `text` is too short, or has clearly Chinese or English text in it."""
    word_count = len(_WORD.findall(text))
    if word_count < _MIN_ASCII_WORD_COUNT and text.isascii():
        return False
    # The search stops at `min_english_count`, which is early in an English text.
    min_english_count = math.ceil(_MIN_ENGLISH_WORD_SHARE * word_count)
    english_words = list(islice(_ENGLISH_WORD.finditer(text.lower()), min_english_count))
    if len(english_words) == min_english_count:
        return False
    han_count = sum(map(len, _HAN_RUN.findall(text)))
    # Japanese also has Han characters, and a Chinese review may have a の.
    return han_count < word_count or han_count <= 4 * len(_KANA_OR_HANGUL.findall(text))


def _identify_unread_language(text: str) -> str | None:
    """Return the most probable language of `text`, or None if it may be Chinese or English."""
    ranking: list[tuple[str, float]] = _load_identifier().rank(text)
    read_probability = sum(probability for code, probability in ranking if code in _READ_LANGUAGES)
    return ranking[0][0] if read_probability < _MAX_READ_PROBABILITY else None


@cache
def _load_identifier() -> "LanguageIdentifier":
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _join_names(first: Translatable, second: Translatable) -> Translatable:
    return Translatable("{first} or {second}", first=first, second=second)
