"""Which names and addresses are one place. All are model-written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foodsignal.inspections.comparison import MerchantIdentity, compare_candidates, list_lookup_keys
from foodsignal.inspections.records import Establishment


def compare_places(merchant, *establishments):
    """Return "certain" or the resemblance of each establishment that a lookup would find."""
    keys = list_lookup_keys([merchant.merchant_id], [merchant.name or ""], merchant.address)
    candidates = [
        place
        for place in establishments
        if keys & list_lookup_keys([place.license_id], place.names, place.address)
    ]
    return [item.resemblance or "certain" for item in compare_candidates(merchant, candidates)]


@pytest.mark.parametrize(
    ("name", "address", "listed_name", "listed_address", "expected"),
    [
        ("Joe's Café", "12 Tern St., Leeds", "JOES CAFE, INC.", "12  TERN STREET", "certain"),
        ("Pizza & Co", "Suite 4, 10 West 42nd Street", "PIZZA #7", "10 W 42 ST", "certain"),
        ("Larkspur", "5 Fifth Ave", "LARKSPUR BAKERY", "5 5TH AVENUE", "certain"),
        (
            "桂巷米線(春熙店)",
            "锦江区桂花巷8号1层",
            "成都市锦江区桂巷米线店",
            "桂花巷8号",
            "certain",
        ),
        ("Tern Grill", None, "TERN GRILL", None, "certain"),
        ("Tern Grill", None, "TERN GRILL", "12 Tern St", "similar_name"),
        ("Tern Grill", "99 Elm Rd", "TERN GRILL", "12 Tern St", "similar_name"),
        ("Tern Grill", "14 Tern St", "TERN GRILL", "12 Tern St", "similar_address"),
        ("Tern Grill", "12 S State St", "TERN GRILL", "12 N STATE ST", "similar_address"),
        ("Tern Grill", "12 Park Ave", "TERN GRILL", "12 PARK ST", "similar_address"),
        ("Tern Grill", "12 Tern St", "HERON HOLDINGS", "12 Tern St", "same_address"),
        ("Golden Wok", "12 Tern St", "GOLDEN BAKERY", "99 Elm Rd", None),
    ],
)
def test_name_and_address_decide_the_match(name, address, listed_name, listed_address, expected):
    establishment = Establishment("e", name=listed_name, address=listed_address)

    relations = compare_places(MerchantIdentity("m", name, address), establishment)

    assert relations == ([expected] if expected else [])


def test_branch_of_a_chain_matches_only_its_own_address():
    branches = [
        Establishment(street, name="Heron Subs", address=f"1 {street} St")
        for street in ("Elm", "Oak")
    ]

    assert compare_places(MerchantIdentity("m", "Heron Subs", "1 Oak St"), *branches) == ["certain"]
    assert compare_places(MerchantIdentity("m", "Heron Subs", "1 Yew St"), *branches) == []


def test_equal_license_number_is_uncertain_if_the_names_differ():
    establishment = Establishment("77", license_id="77", name="Tern Grill")

    assert compare_places(MerchantIdentity("77", None, None), establishment) == ["certain"]
    assert compare_places(MerchantIdentity("77", "Noodle Bar", None), establishment) == ["same_id"]


@given(
    name=st.text("the co(#1)é市店", min_size=1).map("a{}".format),
    address=st.text("12 NSst,#-路号").map("a{}".format),
)
def test_place_matches_its_own_spelling(name, address):
    establishment = Establishment("e", name=name, address=address)

    assert compare_places(MerchantIdentity("m", name, address), establishment) == ["certain"]
