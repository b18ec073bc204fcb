"""A large workspace is a plain folder, and holds nothing of the run whose copy it was made from."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

import heldout
from heldout.workspaces.copies import Copies, shows_every_change
from heldout.workspaces.layers import entries_below, sealed
from heldout.workspaces.scratch import Scratch
from tests.shells.environments.test_setups import MANY, agent, any_start, task  # noqa: F401
from tests.shells.support import needs_landlock, verdicts, write

pytestmark = needs_landlock()
RENAME = "python3 -c 'import os, sys; os.rename(*sys.argv[1:])'"
OLD = {f"starter/src/old/{number % 3}/{number}.py": str(number) for number in range(150)}


def passes_and_regrades(tasks, line):
    report = heldout.run_evaluation(agent(line), tasks, repetitions=2, out="out")
    hidden = write("suite/a", {"hidden/more": ""})
    again = heldout.regrade("out", heldout.read_evaluation_tasks(hidden.parent), out="again").report
    return verdicts(report) == verdicts(again) == ["pass"] * 2


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.usefixtures("any_start")
def test_git_moves_a_starter_folder(project):
    check = "test ! -e src/old && test $(find src/new -name '*.py' | wc -l) = 150"
    tasks = task(project, setup="mkdir src/old/__pycache__", check=check, top="git = true", **OLD)
    assert passes_and_regrades(tasks, "git mv src/old src/new && git commit -qm moved")


@pytest.mark.parametrize("count", [3, 150])
def test_folders_change_places_in_a_task_without_a_setup(project, count):
    check = "test ! -e src/old/0 && test -e src/old/1/0.py && test -e src/1/1.py && test ! -e src/old/1/1.py"
    toml = f"[check]\ncommand = ['sh', '-c', '{check}']\nproof = 'exit-status'\noutputs = ['**']"
    write("suite/a", {"prompt.md": "a", "task.toml": toml, **dict(list(OLD.items())[:count])})
    line = f"{RENAME} src/old/1 src/1 && {RENAME} src/old/0 src/old/1"
    assert passes_and_regrades(heldout.read_evaluation_tasks("suite"), line)


@pytest.mark.usefixtures("any_start")
def test_what_a_setup_made_can_be_renamed_and_only_outputs_reach_the_check(project):
    setup = f"{MANY}; mkdir -p ~/cache/a src/made; touch src/made/a"
    check = f"{RENAME} deps moved 2> /dev/null && test ! -e src/made -a -e src/renamed/a"
    line = f"{RENAME} deps old && {RENAME} ~/cache ~/old && {RENAME} src/made src/renamed"
    assert passes_and_regrades(task(project, setup=setup, check=check), line)


@pytest.mark.usefixtures("any_start")
def test_hard_links_stay_one_file_with_one_inode(project):
    line = 'was=$(ls -i deps/1); echo x >> deps/1; cmp deps/1 twin && test "$(ls -i deps/1)" = "$was"'
    line += " && test $(wc -l < twin) = 2"
    assert passes_and_regrades(task(project, setup=f"{MANY}; ln deps/1 twin", check=line), line)


def test_a_folder_that_its_setup_made_read_only_can_be_changed(project):
    setup = f"{MANY}; mkdir -p src/made; touch src/made/a; chmod 555 src/made"
    tasks = task(project, setup=setup, check="test ! -e src/made/a -a -e src/made/b")
    assert passes_and_regrades(tasks, "chmod u+w src/made && mv src/made/a src/made/b")


def test_a_link_in_the_place_of_a_folder_does_not_pass_for_its_files(project):
    tasks = task(project, check="test ! -e src/old", **OLD)
    assert passes_and_regrades(tasks, "mv src/old elsewhere && ln -s ../elsewhere src/old")


def test_files_that_the_agent_left_alone_do_not_count_as_large_outputs(project, monkeypatch):
    monkeypatch.setattr("heldout.workspaces.outputs.LARGEST_OUTPUT_BYTES", 1000)
    tasks = task(project, setup="true", **{"starter/src/data": "x" * 2000})
    runs = [heldout.run_evaluation(agent(line), tasks) for line in ("true", "echo >> src/data")]
    assert list(map(verdicts, runs)) == [["pass"], ["fail"]]


def test_files_that_the_agent_left_alone_do_not_keep_its_attempt_from_being_kept(
    project, scratch, monkeypatch
):
    monkeypatch.setattr("heldout.workspaces.changes._MOST_LISTED", 100)
    assert passes_and_regrades(task(project, check="test -e src/done"), "mkdir src; touch src/done")


def described(root):
    def describe(entry):
        details = entry.stat(follow_symlinks=False)
        if entry.is_symlink():
            return os.readlink(entry)
        attributes = os.listxattr(entry)
        if entry.is_dir():
            return details.st_mode, attributes
        return details.st_mode, attributes, details.st_mtime_ns, details.st_nlink, Path(entry).read_bytes()

    return {path: describe(entry) for path, entry in entries_below(str(root))}


@pytest.fixture
def scratch(tmp_path):
    with closing(Scratch(str(tmp_path))) as made:
        if not shows_every_change(str(made.folder().path)):
            pytest.skip("needs a file system that shows every change")
        yield made


def filled(scratch, copies, layers, users="agents"):
    folder = scratch.folder()
    copies.fill(str(folder.path), layers, ("/now",), users)
    return folder


@pytest.fixture
def layer(tmp_path):
    root = write(tmp_path / "layer", {"a/b/one": "1", "a/two": "2", "c/script": "/then", "still/three": "3"})
    os.link(root / "a/two", root / "c/twin")
    os.symlink("b/one", root / "a/link")
    return sealed(str(root), ("/then",))


DEEDS = [
    "true",
    "cp -p a/b/one old; printf 9 > a/b/one; touch -r old a/b/one",
    """python3 -c "import mmap; f = open('a/b/one', 'r+b'); m = mmap.mmap(f.fileno(), 1); m[0] += 1" """,
    """python3 -c "import os; [os.setxattr(each, 'user.note', b'') for each in ('a/b', 'a/b/one')]" """,
    "touch a/b/new; mkfifo pipe; rm c/script",
    "echo 9 >> c/twin",
    "mv c d",
    "ln a/b/one a/b/again",
    "mv a moved; ln -s moved a",
    "mv a x; mv c a; mv x c",
    "ln -sf two a/link",
    "rm -r a/b; touch a/b",
    "chmod 0 a/b/one a/b",
    "chmod 555 a",
]


@pytest.mark.parametrize("deed", DEEDS)
def test_nothing_that_a_run_did_is_in_the_next_copy(scratch, layer, deed):
    copies = Copies(scratch, most_spares=1)
    folder = filled(scratch, copies, [layer])
    fresh = described(folder.path)
    assert fresh["c/script"][-1] == b"/now"
    for _ in range(2):
        assert os.system(f"cd {folder.path} && {deed}") == 0
        folder.cleanup()
        folder = filled(scratch, copies, [layer])
        now = described(folder.path)
        assert now == fresh


def test_what_was_untouched_is_moved_and_only_to_the_same_kind_of_user(scratch, layer):
    copies = Copies(scratch, most_spares=2)
    first = filled(scratch, copies, [layer], "checks")
    with open(first.path / "still/three") as held:
        first.cleanup()
        folders = [filled(scratch, copies, [layer], users) for users in ("agents", "checks")]
        is_same = [os.path.samefile(held.fileno(), each.path / "still/three") for each in folders]
    assert is_same == [False, True]


def test_a_copy_serves_a_task_with_other_starter_files_above_the_same_setup(scratch, layer, tmp_path):
    one = sealed(str(write(tmp_path / "one", {"a/own": "1", "still/three": "mine", "a/link": "file"})))
    other = sealed(str(write(tmp_path / "other", {"a/b": "file", "d/own": "2"})))
    copies = Copies(scratch, most_spares=1)
    for layers in ([one, layer], [other, layer], [layer], [one, layer]):
        folder = filled(scratch, copies, layers)
        assert described(folder.path) == described(filled(scratch, copies, layers, None).path)
        folder.cleanup()
    assert (filled(scratch, copies, [one, layer], None).path / "a/b/one").read_text() == "1"
