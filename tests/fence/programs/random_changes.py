"""Makes random changes in an open lane through the fence, undoes them, and compares the tree with what it was.

    random_changes.py whole|interrupted SEED WORLD LANE_GUARD HOOK
"""

import os
import random
import shutil
import stat
import subprocess
import sys

NAMES = ["a", "b", "c", "é d", os.fsdecode(b"\xff")]
# The calls with which undo changes something.
CALLS = ["rename", "unlink", "linkat", "mkdir", "rmdir", "copy_file_range", "utimensat", "chmod", "fdatasync"]


def change(chance, lane, outside):
    def anywhere():
        found = [os.path.join(top, name) for top, directories, files in os.walk(lane) for name in directories + files]
        return chance.choice(sorted(found) or [lane + "/a"])

    def place():
        return os.path.join(chance.choice(sorted(top for top, _, _ in os.walk(lane))), chance.choice(NAMES))

    def write(path, mode):
        if not os.path.exists(path) or os.path.isfile(path):
            with open(path, mode) as file:
                file.write(chance.randbytes(chance.choice([0, 3, 3, 9000])))

    def rewrite_unseen(path):
        before = os.stat(path)
        if stat.S_ISREG(before.st_mode):
            with open(path, "r+b") as file:
                file.write(chance.randbytes(before.st_size))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def move_while_open(path, target):
        if os.path.isfile(path):
            with open(path, "ab", buffering=0) as file:
                os.rename(path, target)
                file.write(b"late")

    def swap(one, other):
        os.rename(one, outside + "/swap")
        try:
            os.rename(other, one)
        finally:
            os.rename(outside + "/swap", other)

    def set_mode(path):
        os.chmod(path, chance.choice([0o700, 0o755, 0o500] if os.path.isdir(path) else [0o400, 0o644, 0o4755]))

    deeds = [
        lambda: write(place(), "wb"),
        lambda: write(place(), "wb"),
        lambda: write(anywhere(), chance.choice(["wb", "ab", "r+b"])),
        lambda: rewrite_unseen(anywhere()),
        lambda: os.truncate(anywhere(), 2),
        lambda: os.mkdir(place()),
        lambda: os.mkdir(place()),
        lambda: os.mkfifo(place()),
        lambda: os.symlink(chance.choice(NAMES), place()),
        lambda: stat.S_ISREG(os.lstat(path := anywhere()).st_mode) and os.link(path, place()),
        lambda: os.unlink(anywhere()),
        lambda: os.rename(anywhere(), place()),
        lambda: os.rename(anywhere(), place()),
        lambda: move_while_open(anywhere(), place()),
        lambda: swap(anywhere(), anywhere()),
        lambda: set_mode(anywhere()),
        lambda: os.utime(anywhere(), (1, chance.randrange(10**9)), follow_symlinks=False),
        lambda: os.setxattr(anywhere(), "user." + chance.choice("xy"), chance.randbytes(4)),
        lambda: os.removexattr(anywhere(), "user.x"),
    ]
    if chance.random() < 0.05:
        deeds = [lambda: os.path.isdir(path := anywhere()) and shutil.rmtree(path)]
    try:
        chance.choice(deeds)()
    except OSError:
        pass


def listing(lane):
    paths = [lane] + [os.path.join(top, name) for top, directories, files in os.walk(lane) for name in directories + files]
    first_names, described = {}, {}
    for path in sorted(paths):
        status = os.lstat(path)
        is_file = stat.S_ISREG(status.st_mode)
        described[path] = (
            oct(status.st_mode),
            status.st_mtime_ns,
            open(path, "rb").read().hex()[-40:] if is_file else os.path.islink(path) and os.readlink(path),
            is_file and (status.st_size, first_names.setdefault(status.st_ino, path)),
            sorted((key, os.getxattr(path, key)) for key in os.listxattr(path, follow_symlinks=False)),
        )
    return described


def main(mode, seed, world, lane_guard=None, hook=None):
    chance, lane, table = random.Random(seed), world + "/prod", ["--table", world + "/etc/policy.lgt"]
    if mode == "agent":
        for _ in range(chance.randint(1, 40)):
            change(chance, lane, world)
        return

    def owner(*arguments, under=()):
        return subprocess.run([*under, lane_guard, *arguments, *table], capture_output=True, text=True, timeout=60)

    for _ in range(80):
        change(chance, lane, world)
    before, told = listing(lane), []
    for command in range(chance.randint(1, 4)):
        if command == 0 or chance.random() < 0.3:
            owner("arm", "prod", "5m").check_returncode()
        fence = [hook, "fence", *table, "--session", chance.choice(["one", "two"]), "--"]
        subprocess.run([*fence, sys.executable, __file__, "agent", f"{seed}.{command}", world], check=True)
    owner("disarm", "prod").check_returncode()
    told.append(owner("changes", "--diff"))
    for _ in range(6 if mode == "interrupted" else 0):
        call, fault = chance.choice(CALLS), chance.choice(["signal=KILL", "error=ENOSPC"])
        when = f"{chance.randint(1, 4)}{chance.choice(['', '+'])}"
        strace = ["strace", "-o/dev/null", f"-einject=/^{call}:{fault}:when={when}"]
        told.append(owner("undo", "prod", "--since", "1h", under=strace))
    told.append(owner("undo", "prod", "--since", "1h"))
    after = listing(lane)
    wrong = [f"{path!a}: {before.get(path)} became {after.get(path)}" for path in before | after if before.get(path) != after.get(path)]
    subprocess.run(["chmod", "-R", "u+rwx", world])
    if wrong or told[0].returncode or told[-1].returncode:
        said = [f"$ {ran.args[-8:]}\n{ran.stdout[:3000]}{ran.stderr}" for ran in told]
        sys.exit("\n".join([*said, f"seed {seed}", *wrong]))


main(*sys.argv[1:])
