import subprocess
from pathlib import Path

import pytest

from scenetree.errors import ScenetreeError
from scenetree.storage.gitignore import ignore_in_git

PAGE, RULES = Path("metrics/review.html"), Path("metrics/.gitignore")


def run_git(*arguments):
    return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PAGE.parent.mkdir()


@pytest.mark.parametrize("rules", ["", "/other", "/review.html\n!*.html\n"])
@pytest.mark.parametrize("is_repository", [True, False])
def test_rule_is_appended_once(rules, is_repository):
    RULES.write_text(rules)
    if is_repository:
        run_git("init")
    for _ in range(2):
        ignore_in_git(PAGE)
    assert RULES.read_text().splitlines() == [*rules.splitlines(), "/review.html"]
    run_git("init")
    run_git("check-ignore", PAGE)


def test_existing_rule_suffices():
    run_git("init")
    Path(".gitignore").write_text("*.html\n")
    ignore_in_git(PAGE)
    assert not RULES.exists()


def test_tracked_file_is_refused():
    run_git("init")
    PAGE.touch()
    run_git("add", PAGE)
    with pytest.raises(ScenetreeError, match=r"git rm --cached metrics/review\.html"):
        ignore_in_git(PAGE)
