"""From stored comments to alerts and their events.

A batch passes through these modules, in one transaction:

1. `batch_evaluation` makes a report of each flagged comment, and `revisions` applies edits.
2. `rules` and `food_rule` return the `findings` for a report, from the counts in `rule_state`.
3. `filing` adds the report to its merchant's alert, and `lifecycle` changes the alert's state.
4. `announcements` decides which event to emit, and `unit_of_work` writes it to the `outbox`.

`actions` is what people do to an alert. `queries`, `ranking`, `merchants` and `overview` only read,
and `recounting` gives a stored pattern its current counts.
"""
