"""The Search page."""

import re

from tests.support.comments import ILLNESS_TEXT, SAFE_TEXT, make_comment


def test_filters_follow_labels_and_merchant_names(web_server):
    web_server.send_messages(
        make_comment("missed", SAFE_TEXT, "m1", merchant_name="Café Quill"),
        make_comment("mistaken", ILLNESS_TEXT, "m2"),
    )
    web_server.post_json("labels", comment_id="missed", label="unsafe", hazards=["spoilage"])
    web_server.post_json("labels", comment_id="mistaken", label="safe")
    viewer = web_server.create_token_client("viewer")

    def find_ids(**query):
        return re.findall(r"comment_id=(\w+)", viewer.get("/search", params=query).text)

    assert find_ids(unsafe="true") == ["missed"]
    assert find_ids(hazard="spoilage") == ["missed"]
    assert find_ids(unsafe="false") == ["mistaken"]
    assert find_ids(merchant="cafe") == ["missed"]
