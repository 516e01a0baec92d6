import json
from pathlib import Path

import numpy as np
import pytest

from npusim.demo.network import demo_network
from npusim.explore.classes.scores import accuracy_of, best_classes, count_agreeing
from tests.models import whole
from tests.models.scoring import echo
from tests.oracle import reference, reference_sequence

NAMES = ["zebra", "yak", "wolf", "vole", "tapir", "seal", "rat"]  # not in the order of the alphabet
# The true class and the scores: first, tied for first, fifth, tied for fifth, and first again.
SAMPLES = [
    (2, [0, 0, 9, 0, 0, 0, 0]),
    (0, [9, 9, 0, 0, 0, 0, 0]),
    (4, [9, 8, 7, 6, 5, 4, 3]),
    (4, [9, 8, 7, 6, 5, 5, 3]),
    (6, [-128, 0, 0, 0, 0, 0, 127]),
]
COUNTS = {"samples": 5, "top1": 2, "top5": 4, "ties": 1}


def write_set(folder_of):
    paths = [Path("set", folder_of(truth), f"{number}.bin") for number, (truth, _) in enumerate(SAMPLES)]
    for path, (_, scores) in zip(paths, SAMPLES, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        np.int8(scores).tofile(path)
    return paths


@pytest.fixture
def classify(npusim):
    Path("echo.tflite").write_bytes(echo(len(NAMES)))
    Path("names.txt").write_text("\n".join(NAMES))
    return lambda given, *more: npusim("run", "echo.tflite", "--input", given, "--labels", "names.txt", *more)


def classes_of(ran):
    return json.loads(ran.out)["classes"]


def test_a_run_prints_the_top_classes_by_name(classify):
    np.save("x.npy", np.int8([-128, 0, -64, -128, 64, -96, -112]))
    Path("names.txt").write_text("\n".join(NAMES).replace("yak", "y\x1b[2Jak"))
    assert classify("x.npy").out.split("Classes")[1].split() == [
        *("tapir", "(0.75)", "y\\x1b[2Jak", "(0.5)", "wolf", "(0.25)", "seal", "(0.125)", "rat", "(0.0625)")
    ]


@pytest.mark.parametrize("folder_of", [NAMES.__getitem__, str, lambda truth: f"{NAMES[truth].upper()}/images"])
def test_class_folders_give_an_accuracy_that_ties_do_not_flatter(classify, folder_of):
    write_set(folder_of)
    found = classes_of(classify("set", "--json"))
    assert found["accuracy"] == found["source"]["accuracy"] == {"top1": 0.4, "top5": 0.8, "counts": COUNTS}
    assert found["source"]["agreement"] == 1


def test_the_text_names_the_wrong_samples(classify):
    write_set(NAMES.__getitem__)
    printed = classify("set").out
    assert "zebra/1.bin: yak (0.535) ties with zebra (0.535)" in printed
    assert "Top-1     40.0% (2 of 5); 1 more tied for first place" in printed
    assert "Top-5     80.0% (4 of 5)" in printed


def test_a_label_column_of_numbers_needs_no_names(npusim, classify):
    paths = write_set(lambda truth: "")
    rows = [f"{path.name},7,{truth}\n" for path, (truth, _) in zip(paths, SAMPLES, strict=True)]
    Path("set/y_labels.csv").write_text("".join(rows))
    run = ("run", "echo.tflite", "--input", "set/y_labels.csv")
    assert classes_of(npusim(*run, "--json"))["accuracy"]["counts"] == COUNTS
    assert [npusim(*run, "--min-accuracy", least).status for least in ("40", "40.1%", "0.5%")] == [0, 1, 0]
    assert "--input set/y_labels.csv" in classes_of(classify("set", "--json"))["why_no_accuracy"]
    Path("set/y_labels.csv").write_text("".join(rows).replace(",7,", ",12,"))
    assert "says that there are 12 classes, and the model has 7" in classify("set/y_labels.csv").err


@pytest.mark.parametrize("pattern", ["{0} {1}", "{0}"])
def test_a_data_set_counts_as_the_label_file_does(classify, pattern):
    write_set(lambda truth: str(truth + 1))
    Path("names.txt").write_text("\n".join(pattern.format(*each) for each in enumerate(NAMES, 1)))
    assert classes_of(classify("set", "--json"))["accuracy"]["counts"] == COUNTS


@pytest.mark.parametrize(
    ("stray", "names", "cause"),
    [
        ("ant/9.bin", NAMES, "'ant' is not one of the model's classes"),
        ("9.bin", NAMES, "9.bin is in no class folder"),
        ("rat/9.bin", [*NAMES[:5], "rat", "rat"], "'rat' is the name of 2 classes"),
        ("rat/9.bin", NAMES[:6], "names 6 classes, from 'zebra' to 'seal', but output 'scores' has 7 scores"),
        ("rat/9.bin", ["background", *NAMES], "names 8 classes"),
    ],
)
def test_labels_that_do_not_fit_are_refused(classify, stray, names, cause):
    write_set(NAMES.__getitem__)
    Path("set", stray).parent.mkdir(exist_ok=True)
    Path("set", stray).write_bytes(bytes(7))
    Path("names.txt").write_text("\n".join(names))
    ran = classify("set")
    assert (ran.status, ran.out) == (2, "")
    assert cause in ran.err


@pytest.mark.parametrize(("classes", "background", "hot"), [(1001, [], 8), (1000, ["background"], 7), (1000, [], 7)])
def test_imagenet_with_and_without_its_background(npusim, classes, background, hot):
    Path("net.tflite").write_bytes(echo(classes))
    Path("names.txt").write_text("\n".join([*background, *(f"n{n:08} thing{n}" for n in range(1000))]))
    Path("set/n00000007").mkdir(parents=True)
    np.save("set/n00000007/x.npy", np.eye(classes, dtype=np.int8)[hot])
    ran = npusim("run", "net.tflite", "--input", "set", "--labels", "names.txt", "--min-accuracy", 100, "--json")
    assert (ran.status, classes_of(ran)["samples"][0]["top"][0]["name"]) == (0, "thing7")
    assert any("background" in line for line in json.loads(ran.out)["assumptions"]) == (
        classes - len(background) != 1000
    )


def test_the_number_of_names_picks_the_output(npusim, classify):
    Path("two.tflite").write_bytes(echo(4, 7))
    assert classes_of(npusim("run", "two.tflite", "--labels", "names.txt", "--json"))["output"] == 1


def test_agreement_is_with_the_source_model_and_not_with_the_npu_again(npusim, demo_model):
    """A source with other weights stands in for a compilation that went wrong."""
    images = np.random.default_rng(0).integers(-128, 128, (6, 1, 1, 3), np.int8).repeat(48, 1).repeat(48, 2)
    theirs = np.concatenate([reference(demo_model.read_bytes(), [image[None]])[0] for image in images])
    for number, (image, truth) in enumerate(zip(images, theirs.argmax(axis=1), strict=True)):
        Path(f"set/{truth}").mkdir(parents=True, exist_ok=True)
        np.save(f"set/{truth}/{number}.npy", image)
    Path("names.txt").write_text("\n".join("abcdefghij"))
    npusim("compile", demo_model, "-o", "bundle")
    run = ("run", "bundle", "--input", "set", "--labels", "names.txt", "--json")
    alone = classes_of(npusim(*run))
    assert (alone["source"], "--source" in alone["why_no_agreement"]) == (None, True)
    assert classes_of(npusim(*run, "--source", demo_model))["source"]["agreement"] == 1

    Path("other.tflite").write_bytes(demo_network(seed=1))
    others = np.concatenate([reference(demo_network(seed=1), [image[None]])[0] for image in images])
    found = classes_of(npusim(*run, "--source", "other.tflite"))
    same = [
        set(np.flatnonzero(a == a.max())) == set(np.flatnonzero(b == b.max()))
        for a, b in zip(theirs, others, strict=True)
    ]
    assert found["source"]["agreement"] == np.mean(same) < 1
    assert found["source"]["accuracy"]["top1"] < found["accuracy"]["top1"]


def test_nan_is_never_right_and_a_tie_does_not_agree_with_a_winner():
    scores = np.float32([[np.nan, 1, 0], [np.nan] * 3, [2, np.nan, 0]])
    assert accuracy_of(scores, np.array([0, 0, 0]))[:3] == (3, 1, None)
    assert count_agreeing(np.int8([[5, 5], [5, 5], [1, 2]]), np.int8([[5, 4], [3, 3], [0, 9]])) == 2
    assert best_classes(np.uint8([0, 255, 7])) == [1, 2, 0]


@pytest.mark.parametrize("reset", [[], ["--reset"]])
def test_the_source_model_keeps_or_forgets_its_state_as_the_run_does(npusim, monkeypatch, reset):
    monkeypatch.setattr(whole, "SHAPE", (1, 8))
    Path("sum.tflite").write_bytes(whole.accumulator())
    batch = np.random.default_rng(1).integers(-128, 128, (8, 8), np.int8)
    model = whole.accumulator()
    outputs = (
        [reference(model, [x]) for x in batch[:, None]] if reset else reference_sequence(model, batch[:, None, None])
    )
    rows = [",".join(map(str, [y.argmax(), *x])) for x, [y] in zip(batch, outputs, strict=True)]
    Path("set.csv").write_text("\n".join(["label,a,b,c,d,e,f,g,h", *rows]))
    found = classes_of(npusim("run", "sum.tflite", "--input", "set.csv", *reset, "--json"))
    counts = found["source"]["accuracy"]["counts"]
    assert (counts["top1"] + counts["ties"], found["source"]["agreement"]) == (8, 1)
