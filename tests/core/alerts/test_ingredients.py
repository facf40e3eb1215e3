"""The ingredients that the lexicon finds in model-written texts."""

import pytest

from foodsignal.alerts.ingredients import (
    find_ingredients,
    get_ingredient_entries,
    get_ingredient_name,
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Two dozen OYSTERS, then a night of vomiting", ["oyster"]),
        ("the oyster po’boy did it", ["oyster"]),
        ("吃了烤生蚝就拉肚子", ["oyster"]),
        ("食完生蠔同蚵仔煎之後肚痾", ["oyster", "egg"]),
        ("ｏｙｓｔｅｒｓ", ["oyster"]),
        ("strawberries and tomatoes", ["berries", "tomato"]),
        ("chicken biryani", ["chicken", "rice"]),
        ("a chicken burger", ["chicken"]),
        ("点了牛肉面和小龙虾", ["beef", "noodles", "crayfish"]),
        ("Never order the oysters here", ["oyster"]),
        ("Everything was fine except the mussels", ["mussel"]),
        ("好像生蚝不新鲜", ["oyster"]),
        ("oyster mushrooms in oyster sauce", ["mushroom"]),
        ("蚝油生菜里面有怪味", ["lettuce"]),
        ("Red Lobster smelled fishy and tasted like fish", []),
        ("I didn't eat the oysters, only the clams", ["clam"]),
        ("没吃生蚝，只吃了扇贝", ["scallop"]),
    ],
)
def test_find_ingredients_normalizes_dishes_and_skips_lookalikes(text, expected):
    assert find_ingredients(text) == expected


def test_first_text_takes_precedence_in_a_long_list_of_foods():
    review = "We had beef, pork, lamb, duck, rice, noodles and tofu. The oysters made me ill."

    ingredients = find_ingredients("The oysters made me ill.", review)

    assert ingredients == ["oyster", "beef", "pork", "lamb", "duck", "rice"]


@pytest.mark.parametrize("ingredient", ["oyster", "raw_fish", "wood_ear"])
@pytest.mark.parametrize("language", ["en", "zh"])
def test_display_name_is_a_term_of_its_ingredient(ingredient, language):
    assert find_ingredients(get_ingredient_name(ingredient, language)) == [ingredient]


def test_prior_shares_are_probabilities():
    assert all(0 < entry.share < 0.5 for entry in get_ingredient_entries().values())
