import msgspec
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from foodsignal.classifier.facts import analyze_report, find_facts
from foodsignal_schemas.messages import HAZARDS, Facts, Hazard


def extract_facts(text: str, hazard: Hazard = "illness") -> Facts:
    return find_facts(text, [(0, len(text))], [hazard])


def test_every_fact_is_extracted_from_a_full_report() -> None:
    text = "Three hours after the Oysters my daughter and I were vomiting, so we went to the ER."
    assert extract_facts(text) == Facts(
        symptoms=["vomiting"],
        foods=["Oysters"],
        people_ill=2,
        onset_hours=3,
        care="emergency",
        person_at_risk="child",
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Lunch here gave me the runs and a fever", ["diarrhea", "fever"]),
        ("LOOSE MOTIONS since Friday", ["diarrhea"]),
        ("diarhea and vommiting all weekend", ["diarrhea", "vomiting"]),
        ("ｄｉａｒｒｈｅａ again", ["diarrhea"]),
        ("one bowl and 🤮", ["vomiting"]),
        ("I wanted to throw up and felt dizzy", ["nausea", "dizziness"]),
        ("I couldn’t stop puking", ["vomiting"]),
        ("Hives, my lips swelled and I couldn't breathe", ["rash", "swelling", "breathing"]),
        ("It chipped my tooth", ["injury"]),
        ("No vomiting or fever, but my tummy really hurts", ["stomach_pain"]),
        ("It wasn't fresh and I threw up", ["vomiting"]),
        ("It almost made me throw up", []),
        ("If I get diarrhea you will hear from me", []),
        ("The cheese smelled like vomit", []),
        ("一碗下去直接窜稀", ["diarrhea"]),
        ("整晚上吐下瀉，還發燒頭暈", ["diarrhea", "vomiting", "fever", "dizziness"]),
        ("没有拉肚子，就是胃有点疼", ["stomach_pain"]),
        ("没一会就腹泻了", ["diarrhea"]),
        ("万一拉肚子算谁的", []),
        ("这份沙拉一天都没人动，必须吐槽", []),
    ],
)
def test_affirmed_symptoms_are_listed(text: str, expected: list[str]) -> None:
    assert extract_facts(text).symptoms == expected


@pytest.mark.parametrize("text", ["A beetle in the bowl 🤮", "碗底趴着甲虫，看得我想吐"])
def test_disgust_is_not_a_symptom(text: str) -> None:
    assert extract_facts(text, "foreign_object").symptoms == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Both of us got sick", 2),
        ("All four were vomiting", 4),
        ("My wife and I had cramps", 2),
        ("My wife, my son and I got food poisoning", 3),
        ("Two of my friends and I fell ill", 3),
        ("3 of the 5 of us were sick", 3),
        ("The whole family has diarrhea", 2),
        ("My dad threw up. Later my sister had cramps.", 2),
        ("My dad threw up. He had cramps too.", 1),
        ("Six of us ate here and I was sick for two days", 1),
        ("It wrecked my insides", 1),
        ("Luckily nobody got sick", None),
        ("我们三个都腹泻了", 3),
        ("兩個人都肚子痛", 2),
        ("一家五口上吐下泻", 5),
        ("全家腹泻", 2),
        ("六个人聚餐，四个人腹泻", 4),
        ("我和两个同事腹泻不止", 3),
        ("一上午拉了三次", 1),
    ],
)
def test_people_ill_is_a_lower_bound(text: str, expected: int | None) -> None:
    assert extract_facts(text).people_ill == expected


def test_people_are_counted_only_for_illness_or_allergen() -> None:
    assert extract_facts("Both of us broke out in hives", "allergen").people_ill == 2
    assert extract_facts("Both of us felt sick at the sight", "hygiene").people_ill is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Three hours later I was vomiting", 3),
        ("Cramps began within half an hour", 0.5),
        ("I threw up 2-3hrs after dinner", 2),
        ("Forty-five minutes later, hives", 0.75),
        ("An hour and a half later I felt sick", 1.5),
        ("I was sick that night", 6),
        ("The next morning we had diarrhea", 24),
        ("I was vomiting for six hours after that", None),
        ("It arrived two hours later and made me sick", None),
        ("I had cramps, and two days later a fever", None),
        ("半小时后开始腹泻", 0.5),
        ("一个半小时后胃疼", 1.5),
        ("２０分鐘後全身起疹子", 0.33),
        ("当晚就发烧了", 6),
        ("第二天腹泻不止", 24),
        ("腹泻了三个小时", None),
        ("两小时后才送到，吃完腹泻", None),
    ],
)
def test_onset_is_the_delay_before_a_harm(text: str, expected: float | None) -> None:
    assert extract_facts(text).onset_hours == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I ended up in the emergency room", True),
        ("Had to see a doctor", True),
        ("半夜挂了急診", True),
        ("在诊所输液两天", True),
        ("I almost went to hospital", False),
        ("I didn't need to see a doctor", False),
        ("The shop is next to the hospital", False),
        ("差点就去医院了", False),
        ("店就开在医院隔壁", False),
    ],
)
def test_medical_care_requires_an_affirmed_visit(text: str, expected: bool) -> None:
    assert extract_facts(text).medical_care is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A shard of glass was hiding under the rice", True),
        ("There was a staple in my noodles", True),
        ("粥底沉着玻璃渣", True),
        ("青菜裡纏著鋼絲", True),
        ("A fly in a glass of wine", False),
        ("A hair on the rim of my glass", False),
        ("Rice is a staple in my house and this had bugs", False),
        ("玻璃杯里漂着虫", False),
        ("粉硬得像钢丝，还有头发", False),
    ],
)
def test_sharp_object_must_be_in_the_food(text: str, expected: bool) -> None:
    assert extract_facts(text, "foreign_object").sharp_object is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("My 4-year-old threw up", True),
        ("Our toddler ate half before we saw the mold", True),
        ("I fed this to my baby", True),
        ("I'm pregnant. This gave me cramps.", True),
        ("孩子吃完就发烧", True),
        ("我怀孕五个月，吃完腹泻", True),
        ("The kids menu pasta made me sick", False),
        ("The baby corn made me sick", False),
        ("My son never ate it, but I got sick", False),
        ("If a child ate this it could be serious", False),
        ("娃娃菜吃完就腹泻", False),
        ("幸好孩子没吃", False),
    ],
)
def test_vulnerable_person_must_be_exposed(text: str, expected: bool) -> None:
    assert extract_facts(text).vulnerable_person is expected


@pytest.mark.parametrize(
    ("text", "evidence", "expected"),
    [
        ("Nice tea. The Chicken Fried Rice was off.", "The Chicken Fried", ["Chicken Fried Rice"]),
        ("The soup was good. I had clams. Sick all day.", "Sick all day", ["clams"]),
        ("I didn't eat the fish so it was the pork", "", ["pork"]),
        ("Bad beef taco, bad beef, bad egg, bad ham, bad tea", "", ["beef taco", "egg", "ham"]),
        ("ＯＫ…這碗牛肉麵餿了", "這碗牛肉麵餿了", ["牛肉麵"]),
        ("#秘制口水鸡#闻着发酸", "", ["秘制口水鸡"]),
        ("这家饭店里面全是苍蝇", "", []),
    ],
)
def test_most_relevant_foods_are_listed(text: str, evidence: str, expected: list[str]) -> None:
    start = text.index(evidence)
    spans = [(start, start + len(evidence))] if evidence else []
    assert find_facts(text, spans, ["spoilage"]).foods == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A Hair and a shard of Glass in the rice", "shard of Glass"),
        ("I would rather eat glass. There was a Cockroach in it.", "Cockroach"),
        ("麵裡有蒼蠅", "蒼蠅"),
        ("The angel hair was cold", None),
    ],
)
def test_object_is_the_sharpest_as_spelled(text: str, expected: str | None) -> None:
    assert extract_facts(text, "foreign_object").object == expected


def test_allergy_far_from_the_evidence_is_no_allergen() -> None:
    text = f"I'm allergic to hazelnuts. {'The room is pleasant. ' * 12}A fly sat in my soup."
    evidence = [(text.index("A fly"), len(text))]
    assert analyze_report(text, evidence, ["allergen"]).hazards == ["foreign_object"]


FRAGMENTS = (
    *("sick ", "not ", "my son ", "and ", "0 ", "2.5", "of us ", "hours ", "later ", "half "),
    *("rice ", "glass ", "within ", ". ", "İ", "ß", "…", "\ud800"),
    *("腹泻", "十", "几", "个", "人", "半", "小时", "后", "雞肉", "#", "，"),
    *("all ", "she ", "hospital ", "died ", "allergic ", "at 3pm ", "都", "一半", "住院", "点"),
)


@seed(0)
@settings(deadline=None, database=None, max_examples=300)
@given(
    text=st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=30).map("".join),
    offsets=st.lists(st.tuples(st.integers(0, 80), st.integers(0, 80)), max_size=3),
    hazards=st.lists(st.sampled_from(HAZARDS), unique=True),
)
def test_any_text_gives_valid_facts(
    text: str, offsets: list[tuple[int, int]], hazards: list[Hazard]
) -> None:
    corrected_hazards, facts, spans = analyze_report(text, offsets, hazards)
    assert corrected_hazards
    assert set(hazards) - {"allergen", "chemical"} <= set(corrected_hazards)
    assert all(0 <= start < end <= len(text) for start, end in spans)
    assert facts.object is None or facts.object in text
    assert msgspec.json.decode(msgspec.json.encode(facts), type=Facts) == facts
    assert len(set(facts.symptoms)) == len(facts.symptoms)
    assert len(facts.foods) <= 3
    assert all(food and food in text for food in facts.foods)
    assert facts.people_ill is None or facts.people_ill >= 1
    assert facts.onset_hours is None or facts.onset_hours >= 0
