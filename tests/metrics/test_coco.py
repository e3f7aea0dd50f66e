import json
import random

import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider

from dvc_tf.cli.main import main
from dvc_tf.errors import DvcError
from dvc_tf.metrics.coco import CocoTable, coco_items, coco_scores
from dvc_tf.timeline import Event
from dvc_tf.workflows.evaluate import evaluate


def test_repeated_rows_are_one_corpus_of_the_predicted_videos(write, capsys):
    generator, words = random.Random(0), ["one", "the", "man", "dog", "runs", "sits", "café", "red", "by"]

    def sentence():
        return " ".join(generator.choices(words, k=generator.randint(4, 9)))

    true = {(video, start): [sentence() for _ in range(5)] for video in "abc" for start in (0, 10, 20)}
    said = {key: [sentence()] for key in true if key[0] != "c"}
    rows = [f"{video},{at},{at + 10},{text}" for (video, at), texts in true.items() for text in texts]
    generator.shuffle(rows)
    table = write("true.csv", "\n".join(["video,start,end,sentence", *rows]))
    results = {
        v: [{"timestamp": [at + 0.3, at + 9], "sentence": said[v, at][0] + "."} for at in (20, 0, 10)]
        for v in "ab"
    }
    arguments = [
        "evaluate",
        write("p.json", {"results": results}),
        "--references",
        table,
        "--protocol",
        "coco",
    ]
    assert main([*arguments, "--json"]) == 0
    out, err = capsys.readouterr()
    report, wanted = json.loads(out), {key: true[key] for key in said}
    assert report["scores"]["CIDEr"] == pytest.approx(Cider().compute_score(wanted, said)[0])
    assert report["scores"]["Bleu_4"] == pytest.approx(Bleu(4).compute_score(wanted, said, verbose=0)[0][3])
    assert "missing and are left out" in err
    assert main(arguments) == 0
    assert "6 events scored" in capsys.readouterr().out


def test_events_that_start_together_stay_apart_and_files_are_pooled():
    first, second = {"a": [Event(0, 5, "x"), Event(0, 9, "y")]}, {"a": [Event(0, 9, "z")]}
    items = coco_items({"a": [Event(0, 8.9, "long"), Event(0, 5, "short")]}, [first, second])
    assert items == [["short", "x"], ["long", "y", "z"]]
    assert "METEOR" not in coco_scores(items, meteor=False)


def test_an_event_without_a_caption_is_named(write):
    true = write("t.csv", "video,start,end,sentence\na,0,5,x\na,5,9,y\n")
    with pytest.raises(DvcError, match=r"p\.csv: video a: no caption starts at 5 s"):
        evaluate(write("p.csv", "video,start,end,sentence\na,0,9,x\n"), true, protocol="coco")
    with pytest.raises(DvcError, match="one corpus"):
        evaluate(true, true, protocol="coco", proposals=True)


def test_resampling_counts_whole_videos_and_pairs_two_files(write):
    generator, words = random.Random(1), ["one", "the", "man", "dog", "runs", "sits", "red", "by"]

    def events(count, each):
        return [
            Event(10 * i, 10 * i + 10, " ".join(generator.choices(words, k=7)))
            for i in range(count)
            for _ in range(each)
        ]

    def table(name, videos):
        rows = [f"{video},{e.start},{e.end},{e.sentence}" for video, own in videos.items() for e in own]
        return write(name, "\n".join(["video,start,end,sentence", *rows]))

    sizes = {"a": 1, "b": 4, "c": 2, "d": 3}
    true, said = ({video: events(count, each) for video, count in sizes.items()} for each in (3, 1))
    found = CocoTable([said], [true]).weighted_scores(np.array([[1.0, 1, 1, 1], [2, 0, 1, 0]]))
    assert {name: own[0] for name, own in found.items()} == pytest.approx(
        coco_scores(coco_items(said, [true]))
    )
    drawn = coco_scores([item for video in "aac" for item in coco_items({video: said[video]}, [true])])
    for name in ("Bleu_2", "METEOR", "ROUGE_L"):
        assert found[name][1] == pytest.approx(drawn[name])

    copied = table("copied.csv", {video: own[::3] for video, own in true.items()})
    options = {"references": table("true.csv", true), "protocol": "coco", "bootstrap": 200}
    report = evaluate(copied, compare=table("said.csv", said), **options)
    gap = report["comparison"]["scores"]["CIDEr"]
    assert gap["other"] == pytest.approx(found["CIDEr"][0])
    assert 0 < gap["interval"][0] < gap["difference"] < gap["interval"][1]
    assert report["bootstrap"]["intervals"]["ROUGE_L"] == pytest.approx([1, 1])
    with pytest.raises(DvcError, match=r"only one of .* has captions for video b"):
        evaluate(copied, compare=table("few.csv", {v: said[v] for v in "acd"}), **options)
