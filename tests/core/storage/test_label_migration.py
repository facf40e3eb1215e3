"""Labels of the first release keep their effects."""

from sqlalchemy import select

from foodsignal.comments.labels import compute_label_key
from foodsignal.comments.search import find_comment
from foodsignal.storage.migrate import run_migrations
from foodsignal_schemas import tables
from tests.support.comments import SAFE_TEXT, START


def test_labelled_report_becomes_a_correction(old_database, insert_old_rows):
    comment = {"platform": "", "merchant_id": "m", "text": SAFE_TEXT, "model": "old"}
    comment |= {"unsafe": False, "score": 0.1, "hazards": [], "evidence": []}
    insert_old_rows("comments", comment | {"id": "1", "created_at": START, "stored_at": START})
    report = {"comment_id": "1", "platform": "", "merchant_id": "m", "alert_id": "", "at": START}
    insert_old_rows("reports", report | {"state": "counts", "hazards": ["spoilage"], "excerpt": ""})
    text = {"digest": compute_label_key(SAFE_TEXT), "text": SAFE_TEXT}
    label = {"label": "unsafe", "hazards": ["spoilage"], "labelled_by": "ana", "labelled_at": START}
    insert_old_rows("labels", text | label)
    sample = {"comment_id": "1", "platform": "", "reason": "random", "probability": 0.5}
    insert_old_rows("samples", text | sample | {"drawn_at": START})

    run_migrations(old_database)

    verdict = find_comment(old_database, "1", None).verdict
    assert verdict.unsafe
    assert verdict.hazards == ["spoilage"]
    assert verdict.model == "label"
    with old_database.open_connection() as connection:
        migrated = connection.execute(select(tables.labels)).one()
    assert migrated.labelled_at == START
    assert migrated.merchant_id == "m"
    assert migrated.model == "old"
    assert migrated.flagged is False
