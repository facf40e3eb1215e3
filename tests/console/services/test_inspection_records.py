"""Stored inspection records through imports, backup, retention and erasure."""

import io
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from foodsignal.inspections.records import MatchDecision
from foodsignal.inspections.status import load_statuses
from foodsignal_console.services import inspections
from foodsignal_console.services.backup import restore_backup, write_backup
from foodsignal_console.services.context import AppContext
from foodsignal_console.services.erasure import erase_data
from foodsignal_console.services.ranking import RankingRequest, rank_database
from foodsignal_console.services.retention import prune_expired_data
from tests.console.services.helpers import create_settings, open_registry, read_tables
from tests.support.timeline import DAY, Timeline, create_timeline

HEADER = "license_no,name,address,date,result\n"
TERN_ROW = "1,Tern Grill,12 Tern St,2026-01-10,Fail\n"


def import_text(timeline, text):
    request = inspections.ImportRequest(Path("table.csv"), {}, open_file=io.BytesIO(text.encode()))
    return inspections.import_inspections(AppContext(timeline.settings, timeline.database), request)


def send_report(timeline, hour=0):
    timeline.send_comment(hour, "hygiene", merchant_name="Tern Grill", address="12 Tern Street")


def get_status(timeline, day=date(2026, 6, 1)):
    with timeline.database.open_connection() as connection:
        return load_statuses(connection, ["m"], day, day)["m"]


def test_repeated_import_changes_nothing_and_a_corrected_one_replaces(timeline):
    send_report(timeline)
    import_text(timeline, HEADER + TERN_ROW)
    tables = read_tables(timeline.database)

    import_text(timeline, HEADER + TERN_ROW)
    assert read_tables(timeline.database) == tables

    import_text(timeline, HEADER + TERN_ROW.replace("Fail", "Pass"))
    assert get_status(timeline).last_inspection.result == "Pass"
    assert inspections.count_records(timeline.database) == (1, 1)


def test_license_table_and_inspections_by_id_describe_one_place():
    timeline = create_timeline()
    send_report(timeline)

    import_text(timeline, "license_no,name,address,expiry\n1,Tern Grill,12 Tern St,2026-06-01\n")
    import_text(timeline, "license_no,date,result\n1,2026-01-10,Fail\n")

    assert get_status(timeline).last_inspection.day == date(2026, 1, 10)
    assert get_status(timeline).license_status == "valid"
    assert get_status(timeline, date(2026, 6, 2)).license_status == "not_valid"


def test_number_that_another_authority_reuses_does_not_replace_the_place():
    timeline = create_timeline()
    send_report(timeline)
    import_text(timeline, HEADER + TERN_ROW)

    for _ in range(2):
        import_text(timeline, HEADER + "1,Noodle Bar,9 Lake Rd,2026-02-10,Pass\n")

    assert get_status(timeline).last_inspection.result == "Fail"
    assert inspections.count_records(timeline.database) == (2, 2)


def test_place_is_unlicensed_while_its_last_visit_found_it_out_of_business():
    timeline = create_timeline()
    send_report(timeline)
    closed_row = TERN_ROW.replace("Fail", "Out of Business")

    import_text(timeline, HEADER + closed_row + "2,Tern Grill,12 Tern St,2026-03-01,Pass\n")

    assert get_status(timeline, date(2026, 2, 1)).license_status == "not_valid"
    assert get_status(timeline).license_status == "listed"


def test_ranking_of_a_past_day_shows_no_later_inspection():
    timeline = create_timeline()
    send_report(timeline)
    send_report(timeline, 20 * DAY)
    import_text(timeline, HEADER + TERN_ROW + TERN_ROW.replace("01-10", "06-10"))
    context = AppContext(timeline.settings, timeline.database)

    (row,) = rank_database(context, RankingRequest(until=date(2026, 6, 9))).page.items

    assert row.last_inspection.day == date(2026, 1, 10)


def test_records_outlast_retention_and_a_backup_but_not_clear(tmp_path, postgres_url):
    original = open_registry(tmp_path / "original")
    timeline = Timeline(create_settings(tmp_path / "original"), original.database)
    send_report(timeline)
    import_text(timeline, HEADER + TERN_ROW)
    inspections.decide_match(timeline.database, MatchDecision("other", "1", True, "ana"))
    later = datetime.now(UTC) + timedelta(days=1_000)

    list(prune_expired_data(timeline.settings, timeline.database, 1, later))
    write_backup(original, tmp_path / "backup")
    restored = open_registry(tmp_path / "restored", postgres_url)
    restore_backup(restored, tmp_path / "backup")

    assert get_status(timeline).last_inspection.result == "Fail"
    assert read_tables(restored.database) == read_tables(original.database)
    inspections.clear_inspections(timeline.database)
    assert get_status(timeline).license_status == "unlisted"


def test_erasure_leaves_no_copy_of_a_delivery_address():
    timeline = create_timeline()
    timeline.send_comment(0, "hygiene", merchant_name="Tern Grill", address="4 Private Lane")
    import_text(timeline, HEADER + TERN_ROW)
    inspections.decide_match(timeline.database, MatchDecision("m", "1", True, "ana"))

    erase_data(timeline.settings, timeline.database, "comment", "c1", None)

    assert "private" not in str(read_tables(timeline.database)).lower()
    assert get_status(timeline).last_inspection.result == "Fail"
