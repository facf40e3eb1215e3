"""The rules by which searches and watch terms match a text."""

import pytest

from foodsignal.alerts.watch_terms import add_watch_term, list_watch_terms, load_watch_matcher
from foodsignal.comments.search_query import parse_query
from foodsignal.comments.text_matching import fold_text
from foodsignal.storage.database import Database
from foodsignal_console.web.highlighting import highlight_evidence
from foodsignal_schemas.errors import ConflictError


def matches_query(query, text):
    return all(phrase.find_span(fold_text(text)) for phrase in parse_query(query))


def find_watch_match(term, text):
    database = Database.create_temporary()
    add_watch_term(database, term, "warning", "ana")
    with database.open_connection() as connection:
        return load_watch_matcher(connection)(text)


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("crème brûlée", "The CRÈME BRÛLÉE was off"),
        ("creme brulee", "cre\u0300me bru\u0302le\u0301e"),
        ("boeuf", "BŒUF"),
        ("didn't", "It didn’t smell right"),
        ("didn’t", "It didn't smell right"),
        ('"food poisoning"', "I got Food\npoisoning."),
        ("“food poisoning” curry", "curry: food-poisoning"),
        ('"food poisoning', "food poisoning"),
        ("rat", "Rats!"),
        ("rat", "看到rat了"),
        ("mice", "a mouse"),
        ("vomit*", "kept vomiting"),
        ("拉肚子", "吃完就拉肚子了"),
        ("KFC 頭髮", "ＫＦＣ里有头发"),
        ("🤮", "so bad🤮"),
    ],
)
def test_query_matches_text(query, text):
    assert matches_query(query, text)


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("rat", "aloo paratha"),
        ("rat", "good rates and a top rating"),
        ("ill", "I'll be back"),
        ('"rat"', "rats"),
        ('"food poisoning"', "poisoning from the food"),
        ('"food poisoning"', "Good food. Poisoning was elsewhere"),
        ("omit*", "kept vomiting"),
        ("100%", "100 soups"),
        ("头发", "石头，发现"),
        ("a.*b", "axxb"),
    ],
)
def test_query_does_not_match_text(query, text):
    assert not matches_query(query, text)


def test_highlights_cover_the_unfolded_matches():
    text = "Œuf, Straße, jalapen\u0303o, cafe\u0301, paratha, rat"

    segments = highlight_evidence(text, [], "jalapeno cafe rat strasse")

    highlighted = [segment.text for segment in segments if segment.css_class]
    assert highlighted == ["Straße", "jalapen\u0303o", "cafe\u0301", "rat"]


@pytest.mark.parametrize(
    ("term", "text"),
    [
        ("berry", "mouldy berries"),
        ("frozen berries", "a frozen berry"),
        ("bay leaf", "bay leaves"),
        ("tomato", "tomatoes"),
        ("jalapeño", "the jalapeno dip"),
        ("jalapeno", "JALAPEÑOS"),
        ("E. coli", "tested for E coli"),
        ("E. coli", "ecoli again"),
        ("E coli", "E.coli!"),
        ("Ben & Jerry's", "Ben & Jerry’s"),
    ],
)
def test_watch_term_matches_other_spellings(term, text):
    assert find_watch_match(term, text)


@pytest.mark.parametrize(
    ("term", "text"),
    [("rat", "low rates"), ("E. coli", "the coliseum"), ("almond butter", "Almond. Butter too")],
)
def test_watch_term_does_not_match_other_words(term, text):
    assert find_watch_match(term, text) is None


def test_watch_match_quotes_the_term_after_characters_that_folding_removes():
    text = "e\u0301" * 200 + " berries"

    start, end = find_watch_match("berry", text).span

    assert text[start:end].endswith(" berries")


def test_adding_a_watch_term_again_raises_its_severity_and_never_lowers_it(database):
    add_watch_term(database, "E. coli", "warning", "ana")
    add_watch_term(database, "e. COLI", "critical", "bo")

    for spelling in ("E. coli", "e coli"):
        with pytest.raises(ConflictError, match=r"'e\. coli' is already watched with a higher"):
            add_watch_term(database, spelling, "warning", "ana")

    stored_terms = [(term.term, term.severity) for term in list_watch_terms(database)]
    assert stored_terms == [("e. coli", "critical")]
