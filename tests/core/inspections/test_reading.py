"""Model-written tables in the layouts that inspecting authorities publish."""
# ruff: noqa: E501

import gzip
import json
from datetime import date

import openpyxl
import pytest

from foodsignal.inspections.reading import read_inspection_file
from foodsignal.inspections.records import Establishment
from foodsignal.readers import ReadOptions
from foodsignal_schemas.errors import UserError

BOSTON_COUNTS = """\
id,date,merchant_id,minor_violations,major_violations,severe_violations
1,2026-02-02,aB3,3,0,1
2,2026-03-09,aB3,2,0,0
"""
BOSTON_VIOLATIONS = """\
businessname,dbaname,legalowner,licenseno,issdttm,expdttm,licstatus,result,resultdttm,violation,\
viol_level,violdesc,violdttm,viol_status,address,city,location
Tern Grill,,TERN LLC,18,2020-01-05 09:00:00+00,2027-01-01 04:59:00+00,Active,HE_Fail,\
2026-02-02 15:00:00+00,08-3,***,Cold Holding,2026-02-02 15:00:00+00,Fail,12 Tern ST,Boston,"(42, -71)"
Tern Grill,,TERN LLC,18,2020-01-05 09:00:00+00,2027-01-01 04:59:00+00,Active,HE_Fail,\
2026-02-02 15:00:00+00,23-4,*,Floors,2026-02-02 15:00:00+00,Fail,12 Tern ST,Boston,"(42, -71)"
Tern Grill,,TERN LLC,18,2020-01-05 09:00:00+00,2027-01-01 04:59:00+00,Active,HE_Pass,\
2026-03-09 15:00:00+00,08-3,***,Cold Holding,2026-03-09 15:00:00+00,Pass,12 Tern ST,Boston,"(42, -71)"
"""
NEW_YORK = """\
CAMIS,DBA,BORO,BUILDING,STREET,INSPECTION DATE,ACTION,VIOLATION CODE,VIOLATION DESCRIPTION,\
CRITICAL FLAG,SCORE,GRADE,GRADE DATE,RECORD DATE
401,TERN GRILL,Queens,12,TERN STREET,02/02/2026,Violations were cited.,04L,Mice,Critical,20,,,06/30/2026
401,TERN GRILL,Queens,12,TERN STREET,02/02/2026,Violations were cited.,04L,Mice,Critical,20,,,06/30/2026
401,TERN GRILL,Queens,12,TERN STREET,02/02/2026,Violations were cited.,10F,Floor,Not Critical,20,,,06/30/2026
401,TERN GRILL,Queens,12,TERN STREET,03/19/2026,No violations.,,,Not Applicable,0,A,03/19/2026,06/30/2026
402,NEW PLACE,Queens,7,ELM AVENUE,01/01/1900,,,,Not Applicable,,,,06/30/2026
"""
CHICAGO = """\
Inspection ID,DBA Name,AKA Name,License #,Facility Type,Risk,Address,Inspection Date,\
Inspection Type,Results,Violations
91,TERN GRILL INC,TERN GRILL,77,Restaurant,Risk 1 (High),12 N TERN ST ,02/02/2026,Canvass,Fail,\
"3. HOLDING - Comments: WARM | 38. PESTS - Comments: FLIES"
92,TERN GRILL INC,TERN GRILL,77,Restaurant,Risk 1 (High),12 N TERN ST ,03/19/2026,Canvass,Pass,
93,TERN GRILL INC,TERN GRILL,77,Restaurant,Risk 1 (High),12 N TERN ST ,04/20/2026,Canvass,No Entry,
94,STALL,,0,Restaurant,Risk 3 (Low),1 W ELM ST,04/21/2026,Canvass,Out of Business,
95,CART,,0,Restaurant,Risk 3 (Low),9 W OAK ST,04/21/2026,Canvass,Not Ready,
"""
CHINESE_INSPECTIONS = """\
序号,被检查单位,经营地址,检查日期,检查结果,重点项不符合数,一般项不符合数
1,桂巷米线店,成都市锦江区桂花巷8号,2026年2月2日,不符合,2,3
2,桂巷米线店,成都市锦江区桂花巷8号,2026年3月9日,基本符合,0,1
"""
CHINESE_LICENSES = """\
食品经营许可信息公示
序号,经营者名称,统一社会信用代码,法定代表人,经营场所,许可证编号,发证日期,有效期,许可证状态
1,桂巷米线店,92510104MA6XY,王某,桂花巷8号,JY251,2022-01-05,2022-01-05至2027-01-04,有效
2,青禾餐厅,92510104MA6XZ,李某,青禾路3号,JY252,2021-01-05,长期,已注销
"""


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, encoding="utf-8", **options):
        path = tmp_path / "table.csv"
        path.write_text(text, encoding)
        return read_inspection_file(path, ReadOptions(**options))

    return read_text


def summarize_inspections(file):
    return [
        (item.day.isoformat(), item.violation_count, item.serious_count, item.is_serious)
        for item in file.inspections
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (BOSTON_COUNTS, [("2026-02-02", 4, 1, True), ("2026-03-09", 2, 0, False)]),
        (BOSTON_VIOLATIONS, [("2026-02-02", 2, 1, True), ("2026-03-09", 0, 0, False)]),
        (NEW_YORK, [("2026-02-02", 2, 1, True), ("2026-03-19", 0, 0, False)]),
        (
            CHICAGO,
            [
                ("2026-02-02", 2, None, True),
                ("2026-03-19", 0, None, False),
                ("2026-04-21", 0, None, None),
            ],
        ),
        (CHINESE_INSPECTIONS, [("2026-02-02", 5, 2, True), ("2026-03-09", 1, 0, False)]),
    ],
    ids=["Boston counts", "Boston violations", "New York", "Chicago", "Chinese"],
)
def test_rows_become_one_inspection_per_place_and_day(read_text, text, expected):
    file = read_text(text)

    assert summarize_inspections(file) == expected
    assert file.rejects == []


def test_house_number_is_joined_and_uninspected_place_is_kept(read_text):
    text = NEW_YORK.replace("Queens,7,", "Queens,7.0,").replace("402", "４０２")

    assert set(read_text(text).establishments) == {
        Establishment("401", None, "401", "TERN GRILL", None, "12 TERN STREET"),
        Establishment("402", None, "402", "NEW PLACE", None, "7 ELM AVENUE"),
    }


def test_places_with_license_number_zero_stay_apart(read_text):
    names = [establishment.name for establishment in read_text(CHICAGO).establishments]

    assert names == ["TERN GRILL INC", "STALL", "CART"]


def test_chinese_license_table_under_a_title_in_gb18030(read_text):
    file = read_text(CHINESE_LICENSES, "gb18030")

    assert set(file.establishments) == {
        Establishment(
            "JY251", None, "JY251", "桂巷米线店", None, "桂花巷8号", True, date(2027, 1, 4)
        ),
        Establishment("JY252", None, "JY252", "青禾餐厅", None, "青禾路3号", False, None),
    }
    assert file.inspections == []


def test_bare_status_column_is_told_apart_by_its_values(read_text):
    licenses = read_text("Name,Status\nTern Grill,Revoked\n")
    inspections = read_text("Name,Status,When\nTern Grill,Failed,2026-02-02\n")

    assert licenses.establishments[0].is_license_active is False
    assert summarize_inspections(inspections) == [("2026-02-02", None, None, True)]


def test_gzipped_json_may_omit_keys_in_its_first_objects(tmp_path):
    rows = [
        {"camis": 401, "inspection_date": "2026-03-19T00:00:00.000"},
        {"camis": 401, "inspection_date": "2026-02-02T00:00:00.000", "critical_flag": "Critical"},
    ]
    path = tmp_path / "rows.json.gz"
    path.write_bytes(gzip.compress(json.dumps(rows).encode()))

    file = read_inspection_file(path, ReadOptions())

    assert summarize_inspections(file) == [("2026-03-19", 0, 0, False), ("2026-02-02", 1, 1, True)]


def test_workbook_sheet_without_records_is_skipped(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Prepared by", "Notes"])
    workbook.active.append(["Ana", "Draft"])
    sheet = workbook.create_sheet("Visits")
    sheet.append(["Shop id", "Inspected on", "Outcome"])
    sheet.append([101, date(2026, 2, 2), "Fail"])
    workbook.save(tmp_path / "visits.xlsx")

    file = read_inspection_file(tmp_path / "visits.xlsx", ReadOptions())

    assert file.establishments == [Establishment("101", "101")]
    assert summarize_inspections(file) == [("2026-02-02", None, None, True)]
    assert file.skipped_sheets == ["Sheet"]


def test_bad_rows_are_rejected_by_number_and_the_others_are_read(read_text):
    bad_rows = "3,soon,aB3,0,0,0\n4,2026-04-01,aB3,-1,0,0\n5,,aB3,0,0,2\n"

    file = read_text(BOSTON_COUNTS + bad_rows + "6,2026-04-01,zZ9,0,0,0\n")

    assert len(file.inspections) == 3
    assert sorted(file.rejects) == [
        "row 4: 'soon' is not a time; use RFC 3339 or epoch seconds",
        "row 5: '-1' is not a number of violations",
        "row 6: the row has a violation or a failure, but no date",
    ]


def test_count_column_may_be_blank_at_first_and_use_any_number_format(read_text):
    rows = "m,2026-02-02,,3E+00\n" * 300 + "m,2026-03-09,2.0,0\n"

    file = read_text("merchant_id,date,critical_violations,minor_violations\n" + rows)

    assert summarize_inspections(file) == [("2026-02-02", 3, 0, False), ("2026-03-09", 2, 2, True)]


def test_ambiguous_dates_need_an_order(read_text):
    text = "merchant_id,date,result\nm,03/04/2026,Pass\n"

    with pytest.raises(UserError, match="row 2: '03/04/2026' may be day or month first"):
        read_text(text)
    assert read_text(text, date_order="dmy").inspections[0].day == date(2026, 4, 3)


def test_mapped_column_replaces_the_detected_ones(read_text):
    file = read_text(
        BOSTON_COUNTS.replace("2,0,0", "2,1,0"), columns={"serious_count": "severe_violations"}
    )

    assert [inspection.is_serious for inspection in file.inspections] == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("business_id,date,stars,text\nb1,2026-02-02,1,Cold soup\n", "has inspection dates"),
        ("date,result\n2026-02-02,Pass\n", "has the places' ids or names"),
        ("merchant_id,date,result\n", "has no rows"),
        ("merchant_id,date,result\nm,never,Pass\n", "1 of 1 rows cannot be read, as row 2"),
    ],
)
def test_unusable_file_raises_its_cause(read_text, text, message):
    with pytest.raises(UserError, match=message):
        read_text(text)
