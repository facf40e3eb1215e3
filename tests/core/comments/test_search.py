"""Searching stored comments."""

import pytest

from foodsignal.comments import search
from foodsignal.comments.search import SearchFilter, find_comment, query_comments
from foodsignal_schemas.errors import NotFoundError, UserError


def test_search_pages_through_matches_in_either_script(timeline):
    for hour, words in enumerate(["预制菜", "tasty", "預製菜"]):
        timeline.send_comment(hour, words)
    filters = SearchFilter(words="预制菜")

    first_page = query_comments(timeline.database, filters, 1)
    second_page = query_comments(timeline.database, filters, 1, first_page.next)

    assert [comment.id for comment in first_page.items] == ["c3"]
    assert [comment.id for comment in second_page.items] == ["c1"]
    assert second_page.next is None


def test_find_comment_requires_the_platform_only_for_an_ambiguous_id(timeline):
    timeline.send_comment(0, "tasty", id="x")
    assert find_comment(timeline.database, "x", None).key == ("x", "")

    timeline.send_comment(0, "tasty", id="x", platform="web")
    assert find_comment(timeline.database, "x", "").key == ("x", "")
    with pytest.raises(UserError, match="name the platform: '', 'web'"):
        find_comment(timeline.database, "x", None)
    with pytest.raises(NotFoundError):
        find_comment(timeline.database, "x", "app")


def find_ids(timeline, **filters):
    return [item.id for item in query_comments(timeline.database, SearchFilter(**filters), 9).items]


@pytest.mark.parametrize("max_indexed_merchants", [0, 500])
def test_merchant_is_found_by_id_or_by_part_of_its_name(
    timeline, monkeypatch, max_indexed_merchants
):
    monkeypatch.setattr(search, "_MAX_INDEXED_MERCHANTS", max_indexed_merchants)
    timeline.send_comment(0, "tasty", merchant_id="m1", merchant_name="CAFÉ Zoë’s, Leeds")
    timeline.send_comment(1, "tasty", merchant_id="m2", merchant_name="老張麵館")
    timeline.send_comment(2, "tasty", merchant_id="m3")

    assert find_ids(timeline, merchant="leeds cafe zoe's") == ["c1"]
    assert find_ids(timeline, merchant="面馆") == ["c2"]
    assert find_ids(timeline, merchant="m3") == ["c3"]
    assert find_ids(timeline, merchant="nowhere") == []


def test_dismissed_comment_counts_as_safe(timeline):
    timeline.send_messages(timeline.make_messages([0, 1], "illness"))

    timeline.person.dismiss_report("m", "c1", None)

    assert find_ids(timeline, unsafe=True) == ["c2"]
    assert find_ids(timeline, hazard="illness") == ["c2"]
    assert find_ids(timeline, unsafe=False) == ["c1"]
    assert find_comment(timeline.database, "c1", None).dismissed


def test_first_page_counts_the_matches_up_to_a_limit(timeline, monkeypatch):
    timeline.send_messages(timeline.make_messages(range(5), "rat"))
    timeline.send_comment(0, "tasty")

    page = query_comments(timeline.database, SearchFilter("rat"), 2)
    assert page.count == 5
    assert page.count_is_exact
    assert query_comments(timeline.database, SearchFilter("rat"), 2, page.next).count is None

    monkeypatch.setattr(search, "_MAX_COUNT", 4)
    page = query_comments(timeline.database, SearchFilter(), 2)
    assert page.count == 4
    assert not page.count_is_exact
