"""Chapters as people type them, times on other clocks, and the files of other tools."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dvc_tf
from dvc_tf.errors import DvcError
from dvc_tf.formats.annotations import read_annotations
from dvc_tf.formats.proposals import read_proposals
from tests.media.films import film

CHAPTERS = [(0, 30, "Dough"), (30, 95, "Into the oven"), (95, 150, "2 loaves")]
LINES = [
    "{time} {title}",
    "0{time}-{title}",
    "{time}: {title}",
    "{time}|{title}",
    "[{time}]{title}",
    "{n}. {time} {title}",
    "{n}) {time} - {title}",
    "{n} {time} {title}",
    "#{n} {time} {title}",
    "Part {n}: {time} {title}",
    "- {time} {title}",
    "🍞 {time} {title}",
    "{n}\ufe0f\u20e3 {time} {title}",
    "▶️ (0:0{time}) {title}",
    "* [{time}](https://example.test/v?t=1) {title}",
    "{title} {time}",
    "{title}\t{time}",
    "{title} - {time}",
    "{title}: {time}",
    "{title} ({time})",
    "{title} .... {time}",
    "{n}. {title} [{time}]",
    "• {title} – 00:0{time}",
]
ABOVE = ["", "Chapters:\n", "[Baking] Bread, at last\n\nThe best part is 1:20\n\n", "More\n" * 60]
BELOW = [
    "",
    "\nThanks!\n#bread",
    "\n\nLive on Fridays at 2:00",
    "\n\nMusic:\n0:10 A song",
    "\n\nJohn 6:35 says so",
]


def spans(path, **hints):
    return {
        v: [(e.start, e.end, e.sentence) for e in x.events]
        for v, x in read_annotations(path, **hints).items()
    }


@pytest.mark.parametrize("line", LINES)
def test_chapters_in_any_form_within_any_description(write, line):
    rows = [
        line.format(n=n, time=f"{s // 60}:{s % 60:02}", title=t) for n, (s, _, t) in enumerate(CHAPTERS, 1)
    ]
    for above, between, below in zip(
        [*ABOVE, ""], ["\n", "\n\n", "\n", "\n", "\nNext\n"], BELOW, strict=True
    ):
        path = write("loaf.txt", above + between.join(rows) + below)
        assert spans(path, durations={"loaf": 150}) == {"loaf": CHAPTERS}
    with pytest.raises(DvcError, match="the video's duration"):
        read_annotations(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0:00 Dough\n0:3 Oven\n1:35 Loaves", "line 2: expected a chapter"),
        ("Dough 0:00\nOven 0:30\nLoaves 1;35", "line 3: expected a chapter"),
        ("Dough 0:00\n\nInto 0:30 the oven\n\nLoaves 1:35", "line 3: expected a chapter"),
        ("0:00\nDough\n0:30\nOven", "line 1: put the title"),
        ("Dough 0:00\nOven 1:30\nLoaves 0:35", "line 3: this chapter starts before"),
    ],
)
def test_a_mistyped_chapter_is_not_taken_for_prose(write, text, message):
    with pytest.raises(DvcError, match=message):
        read_annotations(write("loaf.txt", text), durations={"loaf": 150})


def test_words_after_a_time_belong_to_the_title(write):
    path = write("loaf.txt", "Take 2 of 10:30 today\nDough 0:00\nInto 0:30 the oven\n2 loaves 1:35")
    assert spans(path, durations={"loaf": 150}) == {"loaf": CHAPTERS}


def test_names_with_times_are_still_ids(write):
    assert list(read_annotations(write("ids.txt", "gate 10:30.mp4\n11:30 gate.mp4"))) == [
        "gate 10:30",
        "11:30 gate",
    ]


@pytest.mark.parametrize("hour", ["01", "10"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("loaf.srt", "1\nH:00:00,000 --> H:00:30,000\nDough\n\n2\nH:00:30,000 --> H:02:30,000\nOven\n"),
        ("a.csv", "video,start,end,text\nloaf,H:00:00:00,H:00:30:00,Dough\nloaf,H:00:30:00,H:02:30:00,Oven"),
        ("loaf.txt", "H:00:00 Dough\nH:00:30 Oven"),
    ],
)
def test_an_editors_clock_is_set_to_the_videos(write, name, text, hour):
    path = write(name, text.replace("H", hour))
    assert spans(path, fps=25, durations={"loaf": 150}) == {"loaf": [(0, 30, "Dough"), (30, 150, "Oven")]}
    assert spans(path, fps=25, durations={"loaf": 40_000})["loaf"][0][0] == 3600 * int(hour)


def test_convert_moves_what_it_can_explain_and_tells_of_the_rest(write, tmp_path, log):
    video = film(tmp_path / "loaf.mp4", 100)
    for start, expected in (("01:00:02", 2), ("00:30:02", 1802)):
        labels = write("loaf.srt", f"1\n{start},000 --> {start},500\nDough\n")
        [out] = dvc_tf.convert(labels, tmp_path / "a.csv", videos=video)
        assert spans(out)["loaf"][0][0] == expected
        assert ("start after its 10 s" in log.text) == (expected > 10)


def table(write, *times):
    return write("a.csv", "video,start,end,text\n" + "".join(f"a,{pair},x\n" for pair in times))


@given(st.integers(0, 1439), st.integers(1440, 3599))
def test_minutes_that_a_spreadsheet_lengthened(write, start, end):
    path = table(write, f"{start // 60}:{start % 60:02},{end // 60}:{end % 60:02}:00", "59:59:00,1:02:03")
    assert spans(path) == {"a": [(start, end, "x"), (3599, 3723, "x")]}


def test_hours_or_minutes_are_told_by_other_cells_or_the_video_or_asked_for(write):
    with pytest.raises(DvcError, match="24:30:00 is 24 hours, or minutes"):
        spans(table(write, "23:10:00,24:30:00"))
    assert spans(table(write, "23:59:12,24:30:00")) == {"a": [(86352, 88200, "x")]}
    path = table(write, "00:00:00,00:40:00", "00:40:00,02:10:00")
    assert spans(path, durations={"a": 200}) == {"a": [(0, 40, "x"), (40, 130, "x")]}
    assert spans(path, durations={"a": 9000})["a"][1] == (2400, 7800, "x")


def rows(*lines, delimiter=","):
    text = io.StringIO()
    cells = ([json.dumps(c) if isinstance(c, list | dict) else c for c in line] for line in lines)
    csv.writer(text, delimiter=delimiter).writerows(cells)
    return text.getvalue()


ATTRIBUTES = {
    "1": {"aname": "Step", "options": {"default": "Default"}},
    "2": {"aname": "Who", "options": {"0": "Ann"}},
}
MARKS = [([2, 6.5], {"1": 'kneads, "hard"'}), ([40, 55], {"1": "bakes", "2": "0"}), ([7], {"1": "a frame"})]
SEGMENTS = [
    "# CSV_HEADER = metadata_id",
    "file_list",
    "temporal_segment_start",
    "temporal_segment_end",
    "metadata",
]
SEGMENT_ROWS = [
    ["a", ["file:///films/my%20loaf.mp4"], 2, 6.5, {"Step": 'kneads, "hard"'}],
    ["b", ["file:///films/my%20loaf.mp4"], 40, 55, {"Step": "bakes", "Who": "Ann"}],
    ["c", ["file:///films/my%20loaf.mp4"], 7, "", {"Step": "a frame"}],
]
VIA = {
    "segments.csv": "# Exported\n" + rows(SEGMENTS, *SEGMENT_ROWS),
    "resaved.csv": rows(SEGMENTS, *SEGMENT_ROWS, delimiter=";").replace("6.5", "6,5"),
    "all.csv": f"# ATTRIBUTE = {json.dumps(ATTRIBUTES)}\n"
    "# CSV_HEADER = metadata_id,file_list,flags,temporal_coordinates,spatial_coordinates,metadata\n"
    + rows(*(["a", ["my loaf.mp4"], 0, times, [], chosen] for times, chosen in MARKS)),
    "project.json": json.dumps(
        {
            "project": {},
            "attribute": ATTRIBUTES,
            "file": {"4": {"fname": "my loaf.mp4"}},
            "view": {"3": {"fid_list": [4]}},
            "metadata": {str(z): {"vid": "3", "z": z, "xy": [], "av": av} for z, av in MARKS},
        }
    ),
}


@pytest.mark.parametrize("name", VIA)
def test_the_vgg_annotators_segments(write, name, log):
    path = write(name, VIA[name])
    assert spans(path) == {"my loaf": [(2, 6.5, 'kneads, "hard"'), (40, 55, "bakes, Ann")]}
    assert "left out 1 marks" in log.text
    assert spans(path, columns={"sentence": "Step"})["my loaf"][1] == (40, 55, "bakes")


@given(st.sampled_from(list(VIA)), st.integers(0, 600), st.integers(0, 12), st.text('\n",:0[{}', max_size=2))
def test_damaged_segments_are_read_or_refused_by_name(write, name, start, length, noise):
    start %= len(VIA[name])
    path = write(name, VIA[name][:start] + noise + VIA[name][start + length :])
    try:
        assert read_annotations(path)
    except DvcError as error:
        assert str(error).startswith(str(path))


@pytest.mark.parametrize("cuts", ["Timecode List:,00:00:30.000\n", "00:00:30.000\n", "\n", ""])
def test_a_list_of_scenes(write, cuts, log):
    header = "Scene Number,Start Frame,Start Timecode,Start Time (seconds),"
    header += "End Frame,End Timecode,End Time (seconds)"
    scenes = (
        "1,1,00:00:00.000,0.000,750,00:00:30.000,30.000\n2,751,00:00:30.000,30.000,3750,00:02:30.000,150.000"
    )
    path = write("loaf-Scenes.csv", f"{cuts}{header}\n{scenes}")
    assert spans(path) == {"loaf": [(0, 30, ""), (30, 150, "")]} and not log.text


def test_bare_spans_are_proposals_for_the_video_that_the_file_is_named_after(write):
    [(video, [event])] = read_proposals(write("loaf.csv", "start,end\n1,2\n")).items()
    assert (video, event.start, event.end) == ("loaf", 1, 2)
