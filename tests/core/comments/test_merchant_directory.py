"""Saving merchant details from transactions that read them at different times."""

from datetime import UTC, datetime

from foodsignal.comments.merchant_details import MerchantDetails, MerchantDirectory
from foodsignal_schemas.messages import Comment

NOW = datetime(2026, 6, 1, tzinfo=UTC)


def test_stale_directory_keeps_details_that_were_saved_meanwhile(database):
    named = Comment(id="1", merchant_id="m", text="Good", created_at=NOW, merchant_name="Wok")
    located = Comment(id="2", merchant_id="m", text="Good", created_at=NOW, region="York")

    with database.begin_transaction() as connection:
        directories = [MerchantDirectory(connection, ["m"]) for _ in range(2)]
        for directory, comment in zip(directories, [named, located], strict=True):
            directory.merge_details(comment, NOW)
            directory.save_changes()

        details = MerchantDirectory(connection, ["m"]).get_details("m")

    assert details == MerchantDetails(merchant_name="Wok", region="York")
