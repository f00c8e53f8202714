"""`scenetree review`, and its page in headless Chromium, on a small synthetic data set."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from playwright.sync_api import expect, sync_playwright

from scenetree.cli.main import main
from scenetree.datasets.corrections import read_corrections
from scenetree.datasets.demo import SCENES, synthesize_scene
from scenetree.pipeline import paths
from scenetree.sampling.seeds import make_rng
from scenetree.storage import hdf5
from tests.support.helpers import RATE, write_scenes
from tests.support.workspace import STATS_ONLY, TINY, Workspace, parse_executed_stages

pytestmark = pytest.mark.xdist_group("review")

MARKUP_LABEL, FORMULA_LABEL = '</script><b>park</b>, "é"', "=$1+$1"
MISLABELED_PATH = """=<img src=x onerror='document.title=1'>,"café".flac"""
CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]


@pytest.fixture(scope="module")
def quick_workspace(tmp_path_factory):
    """A run of `stats`. The clip MISLABELED_PATH is of the class cafe, but is labeled MARKUP_LABEL."""
    parent = tmp_path_factory.mktemp("review")
    rows = pd.DataFrame(write_scenes(parent / "audio"))
    (parent / "audio/cafe4-0.flac").rename(parent / "audio" / MISLABELED_PATH)
    rows.loc[rows["path"] == "cafe4-0.flac", ["path", "label"]] = MISLABELED_PATH, "park"
    rows = rows.replace({"label": {"park": MARKUP_LABEL, "street": FORMULA_LABEL}})
    rows.to_csv(parent / "audio/clips.csv", index=False)
    overrides = {"dataset.name": "custom", "dataset.path": "../audio/clips.csv"}
    overrides |= {"augmentation.enabled": False, "robustness.enabled": False}
    workspace = Workspace.create(parent / "project", TINY | STATS_ONLY | overrides)
    workspace.run("dvc", "repro")
    workspace.commit()
    return workspace


@pytest.fixture
def workspace(quick_workspace, tmp_path, monkeypatch):
    """A copy as the working directory, with recordings of 4 s in new/. It reads the original's audio."""
    workspace = quick_workspace.copy(tmp_path)
    monkeypatch.chdir(workspace.root)
    Path("new").mkdir()
    for scene in ("cafe", "street"):
        soundfile.write(
            f"new/{scene}.wav", synthesize_scene(SCENES[scene], 4, make_rng(1, scene), RATE), RATE
        )
    return workspace


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium")
    assert executable, "these tests require `chromium` on PATH; see CONTRIBUTING.md"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=CHROMIUM_FLAGS)


@pytest.fixture
def open_page(browser):
    """Return a function that writes the page and opens it. Console errors and requests fail the test."""
    pages, errors, urls = [], [], []

    def open_page(*arguments, **context_options):
        main(["review", *arguments])
        if not pages:
            pages.append(page := browser.new_page(**context_options))
            page.on("pageerror", errors.append)
            page.on("console", errors.append)  # includes violations of the content security policy
            page.on("request", lambda request: urls.append(request.url))
        pages[0].goto(paths.REVIEW.absolute().as_uri())
        return pages[0]

    yield open_page
    pages[0].close()
    assert errors == []
    assert [url for url in urls if not re.match(r"data:|blob:|file:.*/review\.html$", url)] == []


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def type_class(page, name):
    page.keyboard.press("r")
    page.keyboard.insert_text(name)
    page.keyboard.press("Enter")


def save_corrections(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save CSV").click()
    download.value.save_as(path := Path(download.value.suggested_filename).absolute())
    page.get_by_role("button", name="Close").click()
    return read_corrections(path)


def list_visible_paths(page):
    return page.locator("[data-path]:visible").evaluate_all("all => all.map(each => each.dataset.path)")


def read_cards():
    state = re.search(r'id="state">(.*?)</script>', paths.REVIEW.read_text(encoding="utf-8"))[1]
    return [card["row"] | card for card in json.loads(state)["clips"]]


def read_predictions():
    table = pd.DataFrame(hdf5.read_file(paths.SCORED, "table"))
    return table[table["system"] == "ensemble"]


def test_keyboard_decisions_survive_reload_and_reach_the_pipeline(workspace, open_page):
    page = open_page()
    ranked = read_predictions().sort_values(["probability", "clip"])
    ranked_paths, first_card = list_visible_paths(page), page.locator("article").first
    assert ranked_paths == ranked["path"].tolist()
    assert ranked_paths[0] == MISLABELED_PATH
    expect(first_card).to_contain_text(MISLABELED_PATH)
    expect(first_card).to_contain_text(f"Label: {MARKUP_LABEL}")
    assert page.locator("img").evaluate_all("all => all.filter(each => each.naturalWidth).length") == 42

    page.keyboard.press("Space")
    expect(first_card.locator("audio")).not_to_have_js_property("currentTime", 0)
    assert first_card.locator("audio").evaluate("audio => audio.duration") == pytest.approx(2.4, abs=0.1)
    press_keys(page, "1", "a", "x", "x", "u")
    page.reload()
    expect(page.locator("#progress")).to_have_text("3 of 42 reviewed (unsaved)")
    expect(page.locator("article").nth(3)).to_be_focused()

    page = open_page("--unlabeled", "new", "--window", "2")
    window = read_cards()[0]
    type_class(page, FORMULA_LABEL)
    assert [(row.path, row.action, row.label) for row in save_corrections(page)] == [
        (MISLABELED_PATH, "relabel", "cafe"),
        (ranked_paths[1], "accept", ranked["label"].iloc[1]),
        (ranked_paths[2], "exclude", ""),
        (window["path"], "add", FORMULA_LABEL),
    ]
    cells = csv.reader(Path("corrections.csv").read_text(encoding="utf-8-sig").splitlines())
    assert not any(cell.startswith("=") for row in cells for cell in row)
    assert "review.html" not in workspace.run("git", "status", "--porcelain")

    workspace.set_params({"dataset.corrections": "corrections.csv"})
    stages = parse_executed_stages(workspace.run("dvc", "repro"))
    assert {"train_stats", "package"} <= stages
    labels = {row["path"]: row["label"] for row in hdf5.read_file(paths.MANIFEST, "rows")}
    assert [labels[path] for path in (MISLABELED_PATH, window["path"])] == ["cafe", FORMULA_LABEL]
    assert set(read_predictions()["path"]) == set(ranked_paths) - {ranked_paths[2]}

    page = open_page()
    expect(page.locator("#progress")).to_have_text("0 of 39 reviewed")
    assert set(list_visible_paths(page)) == set(ranked_paths[3:])


def test_saved_file_includes_earlier_corrections_and_typed_classes(workspace, open_page):
    Path("corrections.csv").write_text(
        "path,start,end,action,label,note\n"
        'cafe0-0.flac,,,accept,cafe,"@a, ""b"""\n'
        "new/cafe.wav,0,2,add,Rain,\n"
    )
    workspace.set_params({"dataset.corrections": "corrections.csv"})
    earlier_rows = read_corrections(Path("corrections.csv"))
    page = open_page()
    assert "cafe0-0.flac" not in list_visible_paths(page)
    for name in (" CAFE ", "rain.", "-<i>new</i>", "Unknown"):
        type_class(page, name)
    expect(page.locator("#class-options button")).to_be_disabled()
    page.locator("#class-name").fill("new")
    press_keys(page, "ArrowDown", "Enter")
    expect(page.locator("output").nth(3)).to_have_text("→ -<i>new</i>")
    rows = save_corrections(page)
    assert rows[:2] == earlier_rows
    assert [row.label for row in rows[2:]] == ["cafe", "Rain", "-<i>new</i>", "-<i>new</i>"]


def test_progress_applies_only_to_its_run(workspace, open_page):
    open_page().keyboard.press("x")
    expect(open_page("--clips", "5").locator("#progress")).to_contain_text("1 of 5 reviewed")
    scored = hdf5.read_file(paths.SCORED)
    scored["table"]["confidence"][0] /= 2
    hdf5.write_file(paths.SCORED, scored)
    expect(open_page("--clips", "5").locator("#progress")).to_have_text("0 of 5 reviewed")


def test_filters_and_decisions_work_by_touch(workspace, open_page):
    page = open_page(viewport={"width": 360, "height": 740}, is_mobile=True, has_touch=True)
    rows = read_predictions()
    page.get_by_label("Class").first.select_option(FORMULA_LABEL)
    assert set(list_visible_paths(page)) == set(rows["path"][rows["label"] == FORMULA_LABEL])
    page.get_by_text("Confusion matrix", exact=True).tap()
    page.get_by_title(f"labeled {MARKUP_LABEL}, predicted cafe").tap()
    cell_paths = set(rows["path"][(rows["label"] == MARKUP_LABEL) & (rows["predicted"] == "cafe")])
    assert set(list_visible_paths(page)) == cell_paths
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.get_by_role("button", name="Other class").first.tap()
    page.locator("#class-options").get_by_text("cafe").tap()
    page.get_by_label("Hide reviewed").tap()
    assert set(list_visible_paths(page)) == cell_paths - {MISLABELED_PATH}
    page.get_by_role("button", name="Show all").tap()
    assert len(list_visible_paths(page)) == len(rows)
    expect(page.locator("output").first).to_have_text("→ cafe")


def test_windows_are_scored_as_by_predict(workspace, capsys):
    main(["predict", str(paths.PACKAGE), "new", "--window", "1.5", "--format", "json"])
    expected = json.loads(capsys.readouterr().out)
    main(["review", "--unlabeled", "new", "--window", "1.5"])
    cards = {(card["path"], float(card["start"]), float(card["end"])): card for card in read_cards()}
    assert len(cards) == len(expected) == 6
    for row in expected:
        likeliest = cards[row["path"], row["start"], row["end"]]["likeliest"]
        assert likeliest[0] == max(row["probabilities"], key=row["probabilities"].get)
        probabilities = [row["probabilities"][name] for name in likeliest]
        assert probabilities == sorted(probabilities, reverse=True)


def test_labeled_silent_duplicate_and_bad_audio_is_not_suggested(workspace, capsys):
    shutil.copy("../audio/park6-0.flac", "new/labeled.flac")
    shutil.copy("new/street.wav", "new/street2.wav")
    soundfile.write("new/silent.wav", np.zeros(2 * RATE), RATE)
    Path("new/truncated.wav").write_bytes(Path("new/cafe.wav").read_bytes()[: 5 * RATE])
    Path("corrections.csv").write_text("path,start,end,action,label\nnew/cafe.wav,0.5,2,add,cafe\n")
    workspace.set_params({"dataset.corrections": "corrections.csv"})
    with pytest.raises(SystemExit, match="1"):
        main(["review", "--unlabeled", str(Path("new").absolute()), "--window", "2"])
    assert sorted((Path(card["path"]).name, card["start"]) for card in read_cards()) == [
        ("cafe.wav", "2.000"),
        ("street.wav", "0.000"),
        ("street.wav", "2.000"),
    ]
    output = capsys.readouterr()
    assert "5 labeled or duplicate, 1 silent" in output.out
    assert "truncated.wav" in output.err


def test_invalid_requests_write_no_page(workspace):
    def assert_refused(message, *arguments):
        with pytest.raises(SystemExit, match=message):
            main(["review", *arguments])
        assert not paths.REVIEW.exists()

    assert_refused("--clips must be from 1", "--clips", "0")
    assert_refused("require --unlabeled", "--window", "1")
    assert_refused("no window to label", "--unlabeled", "../audio")
    manifest = hdf5.read_file(paths.MANIFEST)
    manifest["rows"][0]["label"] = "other"
    hdf5.write_file(paths.MANIFEST, manifest)
    assert_refused("changed since the score stage ran")
    paths.SCORED.unlink()
    assert_refused("run `dvc repro` first")
