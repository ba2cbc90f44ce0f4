"""Plays random git commands on a random history, each bare in a copy and then inside the fence.

    random_git.py SEED STEPS

The repository is `repo` in the working directory, and its `tests` and `src/pins.lock` must be closed. A command is to
be stopped, with nothing changed, exactly if bare git touches one of those. Otherwise both must end alike.
"""

import ctypes
import os
import random
import shutil
import struct
import subprocess
import sys

OPEN = ["README", "src/a", "src/b", "src/deep/c", "docs/d", "docs/é x", "link"]
CLOSED = ["tests/t", "tests/u", "tests/deep/v", "src/pins.lock"]
BRANCHES = ["main", "one", "two", "three", "four"]
# B is a branch, C a commit, P a path and N a new name.
COMMANDS = """switch B|switch -|switch --detach C|switch -C N C|switch -m B|switch --discard-changes B|switch --orphan N
checkout B|checkout -f C|checkout -m B|checkout -B N C|checkout C -- P|checkout -- P|checkout --no-overlay C P
restore P|restore -s C P|restore -SW -s C .|reset --hard|reset --hard C|reset --merge C|reset --keep C|reset C
merge B|merge --ff-only B|merge --no-ff B|merge --squash B|merge --autostash B|merge -X theirs B|merge -s ours B
merge B B|pull --no-rebase . B|pull --rebase . B|pull --rebase --autostash . B
rebase B|rebase --autostash B|rebase --onto C C|rebase --apply B|rebase -r B|rebase -f --root|rebase B B
cherry-pick C|cherry-pick -n C|cherry-pick ..B|revert C|revert HEAD~2..|am -3 ../mail|apply ../diff|apply -3 ../diff
stash|stash -u|stash -k|stash push P|stash pop|stash apply --index|stash branch N|clean -fd|clean -fd P
rm -rf P|mv P N|mv P tests/N|mv P src/N|read-tree -um C|read-tree -u --reset C|checkout-index -af
sparse-checkout set src|sparse-checkout set src tests|sparse-checkout disable|bisect start B C|bisect good|bisect reset"""
UNFINISHED = {
    "rebase-merge": "rebase",
    "rebase-apply/rebasing": "rebase",
    "rebase-apply/applying": "am",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
# inotify's modify, attrib, moved-from, moved-to, create and delete.
CHANGES = 0x2 | 0x4 | 0x40 | 0x80 | 0x100 | 0x200

libc = ctypes.CDLL(None)
chance = random.Random(int(sys.argv[1]))
for role in ("AUTHOR", "COMMITTER"):
    os.environ.update({f"GIT_{role}_NAME": "Dev", f"GIT_{role}_EMAIL": "dev@example.com"})
    os.environ[f"GIT_{role}_DATE"] = "2020-01-01T00:00Z"
os.environ.update(GIT_EDITOR="true", GIT_CONFIG_NOSYSTEM="1")


def run(directory: str, *words: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(words, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True)


def git(*words: str) -> bytes:
    return run("repo", "git", *words).stdout


def edit(closed_share: float) -> None:
    path = os.path.join("repo", chance.choice(CLOSED if chance.random() < closed_share else OPEN))
    os.makedirs(os.path.dirname(path), exist_ok=True)
    exists, kind = os.path.lexists(path), chance.random()
    if exists and (kind < 0.15 or os.path.islink(path)):
        os.remove(path)
    elif path.endswith("link"):
        os.symlink(chance.choice(["src", "tests", "nowhere"]), path)
    elif exists and kind < 0.25:
        os.chmod(path, os.stat(path).st_mode ^ 0o111)
    else:
        lines = open(path).readlines() if exists else [f"{path} {number}\n" for number in range(12)]
        lines[chance.choice([0, 6, 11]) % len(lines)] = f"{chance.random()}\n"
        with open(path, "w") as file:
            file.writelines(lines)


def commit(closed_share: float) -> None:
    for _ in range(chance.randint(1, 2)):
        edit(closed_share)
    git("add", "-A")
    git("commit", "-m", str(chance.random()))


def state(top: str) -> list[object]:
    found: list[object] = []
    for directory, below, files in os.walk(top):
        below[:] = sorted(set(below) - {".git"})
        for path in (os.path.join(directory, name) for name in sorted(below + files)):
            contents = os.readlink(path) if os.path.islink(path) else os.path.isfile(path) and open(path, "rb").read()
            found.append((os.path.relpath(path, top), os.lstat(path).st_mode, contents))
    found.append(sorted(set(os.listdir(f"{top}/.git")) - {"FETCH_HEAD"}))
    found.append(open(f"{top}/.git/HEAD").read())
    return found + [run(top, "git", *words.split()).stdout for words in ("ls-files -st", "show-ref --head", "stash list")]


def run_bare(words: list[str]) -> tuple[int, bool]:
    """In a copy. Gives the status, and whether a closed path was touched on the way."""
    shutil.rmtree("copy", ignore_errors=True)
    shutil.copytree("repo", "copy", symlinks=True)
    run("copy", "git", "update-index", "-q", "--unmerged", "--refresh")
    watcher = libc.inotify_init1(os.O_NONBLOCK)
    places = [place for place, _, _ in os.walk("copy") if ".git" not in place]
    watches = {libc.inotify_add_watch(watcher, place.encode(), CHANGES): place for place in places}
    status = run("copy", "git", *words).returncode
    with open(watcher, "rb", buffering=0) as stream:
        events, paths = stream.read(1 << 20) or b"", []
    while events:
        watch, mask, _, length = struct.unpack("iIII", events[:16])
        if mask & CHANGES:
            paths.append(os.path.join(watches[watch], events[16 : 16 + length].rstrip(b"\0").decode()))
        events = events[16 + length :]
    # What is done in a new `src` is seen only by its result.
    has_pins = {os.path.exists(f"{top}/src/pins.lock") for top in ("repo", "copy")}
    return status, len(has_pins) > 1 or any((path + "/").startswith(("copy/tests/", "copy/src/pins.lock/")) for path in paths)


def choose(step: int) -> list[str]:
    for marker, command in UNFINISHED.items():
        if os.path.exists(f"repo/.git/{marker}"):
            git("add", "-A")
            return [command, chance.choice(["--continue", "--abort"] + ["--skip"] * (command != "merge"))]
    if git("ls-files", "-u") or chance.random() < 0.3:
        git("reset", "--hard")
    for closed_share in [0.3] * chance.choice([0, 0, 1, 2]):
        edit(closed_share)
    source = chance.choice(BRANCHES)
    for name, words in (("mail", ["format-patch", "--stdout", "-2", source]), ("diff", ["diff", "HEAD", source])):
        with open(name, "wb") as file:
            file.write(git(*words))
    fill = {
        "B": lambda: chance.choice(BRANCHES),
        "..B": lambda: ".." + chance.choice(BRANCHES),
        "C": lambda: chance.choice([*BRANCHES, "HEAD"]) + chance.choice(["", "", "~"]),
        "P": lambda: chance.choice([*OPEN, *CLOSED, ".", "src", "docs", "tests"]),
    }
    template = chance.choice(COMMANDS.replace("\n", "|").split("|"))
    return [fill[word]() if word in fill else word.replace("N", f"new{step}") for word in template.split()]


def main() -> None:
    run(".", "git", "init", "-b", "main", "repo")
    for _ in range(8):
        edit(0.4)
    commit(0.4)
    for branch in BRANCHES[1:]:
        git("switch", "-c", branch, chance.choice(BRANCHES[: BRANCHES.index(branch)]))
        for _ in range(chance.randint(1, 3)):
            commit(0.15)
    for step in range(int(sys.argv[2])):
        words = choose(step)
        if chance.random() < 0.2 and os.path.isfile("repo/tests/t"):
            os.utime("repo/tests/t", (step, step))
        before, (status, touches) = state("repo"), run_bare(words)
        fenced = run("repo", "fenced", "git", *words)
        is_stopped = b"was stopped before" in fenced.stderr
        story = f"step {step}: git {' '.join(words)}: {fenced.stderr.decode()}"
        assert is_stopped == touches, story
        if touches:
            assert fenced.returncode != 0 and state("repo") == before, story
            # The owner does it, so that the history goes on.
            git(*words)
        else:
            assert fenced.returncode == status and b"lane-guard" not in fenced.stderr, story
            assert state("repo") == state("copy"), story
        print("stopped" if touches else "failed" if status else "done", *words)


main()
