"""The page's merge, on many random pairs of versions."""

import json
import random

import pytest

from tests.editor.running import project, serving
from tests.formats.writing.browser import run

KINDS = ("start", "end", "sentence", "checked", "delete", "add")


def first_version(chance):
    """Neighbours touch, and many say the same."""
    said = ["Nothing moves.", "a dog runs", "a cat sits"]
    return [
        {"id": n, "timestamp": [10 * n, 10 * n + 10], "sentence": chance.choice(said), "labelled_by": "model"}
        for n in range(5)
    ]


def edited(events, edits):
    rows = {event["id"]: {**event, "timestamp": [*event["timestamp"]]} for event in events}
    for side, number, kind in edits:
        typed = {"sentence": f"{kind} {number} by {side}", "labelled_by": "person"}
        if kind == "add":
            rows[typed["sentence"]] = {"id": typed["sentence"], "timestamp": [60 + side, 62 + side + number]}
            rows[typed["sentence"]] |= typed
        elif kind == "delete":
            del rows[number]
        elif kind in ("start", "end"):
            rows[number]["timestamp"][kind == "end"] += 1 + side
        else:
            rows[number] |= typed if kind == "sentence" else {"checked": True}
    return list(rows.values())


def content(events):
    return sorted((e["timestamp"], e["sentence"], e["labelled_by"], bool(e.get("checked"))) for e in events)


@pytest.mark.slow
def test_changes_that_agree_add_up_and_no_others_are_lost(browser, tmp_path):
    chance, cases, plans = random.Random(0), [], []
    for _ in range(500):
        base = first_version(chance)
        ours, theirs = (
            [(side, number, chance.choice(KINDS)) for number in chance.sample(range(5), 3)] for side in (0, 1)
        )
        sent = ours[: chance.randrange(4)]
        touched = {number for _, number, _ in theirs}
        arrived = sent if chance.random() < 0.5 and not touched & {edit[1] for edit in sent} else []
        copy = {"base": base, "events": edited(base, ours), "unanswered": [edited(base, sent)]}
        cases.append([copy, [event | {"id": None} for event in edited(base, arrived + theirs)]])
        plans.append((base, ours, theirs))
    project(tmp_path)
    with serving(tmp_path) as address:
        browser.get(address)
        results = run(browser, f"return {json.dumps(cases)}.map((pair) => rebased(...pair))")
    agreeing = 0
    for (base, ours, theirs), result in zip(plans, results, strict=True):
        met = [{a, b} for _, m, a in ours for _, n, b in theirs if m == n and "add" not in (a, b)]
        if all(len(kinds) == 2 and "delete" not in kinds for kinds in met):
            assert content(result["events"]) == content(edited(base, ours + theirs)), (ours, theirs)
            assert not result["contested"]
            agreeing += 1
        typed = {
            e["sentence"] for edits in (ours, theirs) for e in edited(base, edits) if " by " in e["sentence"]
        }
        assert sorted(e["sentence"] for e in result["events"] if " by " in e["sentence"]) == sorted(typed)
        if any(kinds == {"sentence"} or kinds == {"sentence", "delete"} for kinds in met):
            assert result["contested"]
    assert 100 < agreeing < 400
