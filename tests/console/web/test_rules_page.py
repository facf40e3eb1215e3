"""Two admins on the Rules page."""

import re

RULES_PATH = "/settings/rules"


def open_form(client):
    return dict(re.findall(r'<input .*?name="([\w.]+)" value="(.*?)"', client.get(RULES_PATH).text))


def get_changed_rules(server):
    return {rule["name"]: rule["value"] for rule in server.get_json("rules") if rule["changed_by"]}


def test_stale_form_saves_only_its_changed_fields(web_server):
    ana = web_server.create_session_client("ana", "admin")
    bo = web_server.create_session_client("bo", "admin")
    stale_form = open_form(ana)
    bo.post(RULES_PATH, data=open_form(bo) | {"quiet_days": "30"})

    ana.post(RULES_PATH, data=stale_form | {"cluster_hours": "48"})
    conflict = ana.post(RULES_PATH, data=stale_form | {"quiet_days": "20", "excess_days": "9"})

    assert conflict.status_code == 409
    assert "Bo has changed that rule from 14 to 30" in conflict.text
    assert get_changed_rules(web_server) == {"quiet_days": 30, "cluster_hours": 48}
