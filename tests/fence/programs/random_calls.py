"""Makes a seeded sequence of the system calls that the live fence traps, in the working directory.

random_calls.py SEED COUNT [NAME]...

It prints each call with its result, and then the tree. Further names, such as a path into a lane, join those that
paths are made of.
"""

import ctypes
import errno
import fcntl
import os
import platform
import random
import re
import socket
import stat
import struct
import sys

NEWER = ["openat", "mkdirat", "unlinkat", "renameat", "renameat2", "linkat", "symlinkat", "mknodat", "truncate"]
NEWER += ["fchmod", "fchmodat", "fchmodat2", "fchown", "fchownat", "utimensat", "ioctl", "setxattr", "lsetxattr"]
NEWER += ["fsetxattr", "removexattr", "lremovexattr", "fremovexattr"]
OLDER = {"open": 2, "creat": 85, "mkdir": 83, "unlink": 87, "rmdir": 84, "rename": 82, "link": 86, "symlink": 88}
OLDER |= {"mknod": 133, "chmod": 90, "chown": 92, "lchown": 94, "utime": 132, "utimes": 235, "futimesat": 261}
if platform.machine() == "x86_64":
    numbers = [257, 258, 263, 264, 316, 265, 266, 259, 76, 91, 268, 452, 93, 260, 280, 16, 188, 189, 190, 197, 198, 199]
    NUMBERS = dict(zip(NEWER, numbers, strict=True)) | OLDER
else:
    numbers = [56, 34, 35, 38, 276, 37, 36, 33, 45, 52, 53, 452, 55, 54, 88, 29, 5, 6, 7, 14, 15, 16]
    NUMBERS = dict(zip(NEWER, numbers, strict=True))
NUMBERS["openat2"] = 437
KERNEL = [int(number) for number in re.findall(r"\d+", platform.release())[:2]]
CWD, NOFOLLOW, REMOVEDIR, FOLLOW, EMPTY_PATH = -100, 0x100, 0x200, 0x400, 0x1000
NOW, OMIT = (1 << 30) - 1, (1 << 30) - 2
GET_FLAGS, SET_FLAGS, NO_DUMP = 0x80086601, 0x40086602, 0x40
# Times that were set on purpose are earlier than this.
RECENT = 1_000_000

libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long
seed, count, *more_names = sys.argv[1:]
rng = random.Random(int(seed))
pick = rng.choice
TOP = os.getcwd()
NAMES = ["a", "b", "c", "d", "é\n", *more_names]
descriptors = [os.open(".", os.O_RDONLY)]


def rarely(usual, *others, odds=12):
    return pick(others) if rng.randrange(odds) == 0 else usual


def descriptor():
    return rarely(pick(descriptors), 999, -1, CWD, odds=30)


def base():
    return pick([CWD, CWD, descriptors[0], descriptor()])


def path():
    """It stays in the working directory: a `..` only follows a directory that no call can name."""
    start = rarely("", TOP + "/", "./", "/proc/self/cwd/", "keep/../", f"/dev/fd/{pick(descriptors)}/", odds=4)
    names = [pick(NAMES) for _ in range(pick([1, 1, 1, 1, 2, 2, 3]))]
    usual = start + pick(["/", "/", "//", "/./"]).join(names) + rarely("", "/", "//", "/.", odds=10)
    own = pick(descriptors[1:] or [999])
    odd = ["", "keep/..", "x" * 256, "a/" * 2048, f"/proc/self/fd/{own}", f"/proc/thread-self/fd/{own}", "/dev/null/x"]
    return rarely(usual, *odd, odds=14).encode()


def pointer(value):
    return rarely(value, 0, 8, odds=60)


def mode():
    return rarely(pick([0o777, 0o755, 0o700, 0o666, 0o640]), 0o4755, 0o2775, 0o1777, 0o500, 0o300, 0, 0o170755)


def open_flags():
    flags = pick([os.O_RDONLY, os.O_WRONLY, os.O_RDWR]) | os.O_NONBLOCK
    for flag, odds in [(os.O_CREAT, 2), (os.O_TRUNC, 3), (os.O_EXCL, 5), (os.O_APPEND, 5), (os.O_CLOEXEC, 2)]:
        flags |= rarely(0, flag, odds=odds)
    return flags | rarely(0, os.O_NOFOLLOW, os.O_DIRECTORY, os.O_TMPFILE, os.O_PATH, os.O_SYNC, os.O_NOATIME, odds=3)


def open_how():
    flags = open_flags()
    resolve = pick([0, 1, 2, 4, 8, 8 | 2, 8 | 4, 16, 16 | 1]) | rarely(0, 24, 64, odds=30)
    makes = flags & os.O_CREAT or flags & os.O_TMPFILE == os.O_TMPFILE
    how = struct.pack("4Q", flags, rarely(mode() & 0o7777 if makes else 0, 0o600, odds=30), resolve, rarely(0, 1, odds=30))
    return [pointer(how), rarely(24, 32, 16, 5000)]


def at_flags():
    return rarely(pick([0, 0, NOFOLLOW, EMPTY_PATH]), 1, odds=30)


def owner():
    return [rarely(-1, mine, 4321, odds=2) for mine in (os.getuid(), os.getgid())]


def times(fractions):
    return rarely(struct.pack("4q", rng.randrange(RECENT), pick(fractions), rng.randrange(RECENT), pick(fractions)), 0)


def node():
    return [pick([0, stat.S_IFREG, stat.S_IFSOCK, stat.S_IFIFO, stat.S_IFDIR, stat.S_IFLNK]) | mode() & 0o7777, 0]


def attribute_name():
    return rarely(pick([b"user.a", b"user.b"]), b"", b"other.a", b"user." + b"n" * 251)


def attribute():
    value = rng.randbytes(rng.randrange(9))
    return [attribute_name(), pointer(value), rarely(len(value), 70000, odds=30), rarely(0, 1, 2, 4, odds=4)]


def is_fifo(name):
    try:
        return stat.S_ISFIFO(os.stat(name).st_mode)
    except OSError:
        return False


def set_flags():
    file = descriptor()
    try:
        flags = struct.unpack("i", fcntl.ioctl(file, GET_FLAGS, bytes(4)))[0]
    except (OSError, ValueError):
        flags = 0
    return [file, SET_FLAGS, struct.pack("q", flags ^ NO_DUMP)]


ARGUMENTS = {
    "openat": lambda: [base(), pointer(path()), open_flags(), mode()],
    "openat2": lambda: [*rarely([base(), path()], [CWD, f"keep/../../{os.path.basename(TOP)}/a".encode()]), *open_how()],
    "open": lambda: [path(), open_flags(), mode()],
    # It would wait for a reader.
    "creat": lambda: [b"" if is_fifo(name := path()) else name, mode()],
    "mkdirat": lambda: [base(), pointer(path()), mode()],
    "mkdir": lambda: [path(), mode()],
    "unlinkat": lambda: [base(), path(), rarely(pick([0, REMOVEDIR]), 1)],
    "unlink": lambda: [path()],
    "rmdir": lambda: [path()],
    "rename": lambda: [path(), path()],
    "renameat": lambda: [base(), path(), base(), path()],
    "renameat2": lambda: [base(), path(), base(), path(), rarely(pick([0, 1, 2]), 3, 8)],
    "link": lambda: [path(), path()],
    "linkat": lambda: [base(), path(), base(), path(), rarely(pick([0, FOLLOW]), 1)],
    "symlink": lambda: [pick([*NAMES, TOP + "/a", "a/b", "b/", "."]).encode(), path()],
    "symlinkat": lambda: [rarely(pick(NAMES).encode(), b""), base(), path()],
    "mknod": lambda: [path(), *node()],
    "mknodat": lambda: [base(), path(), *node()],
    "truncate": lambda: [path(), rarely(rng.randrange(99), -1)],
    "chmod": lambda: [path(), mode()],
    "fchmod": lambda: [pick(descriptors[1:] or [999]), mode()],
    "fchmodat": lambda: [base(), path(), mode()],
    "fchmodat2": lambda: [base(), path(), mode() | 0o700, at_flags()],
    "chown": lambda: [path(), *owner()],
    "lchown": lambda: [path(), *owner()],
    "fchown": lambda: [descriptor(), *owner()],
    "fchownat": lambda: [base(), path(), *owner(), at_flags()],
    "utime": lambda: [path(), times([5])],
    "utimes": lambda: [path(), times([0, 7, 999_999, 1_000_000])],
    "futimesat": lambda: [base(), rarely(path(), 0, odds=3), times([0, 7])],
    "utimensat": lambda: [base(), rarely(path(), 0, odds=3), times([0, 7, NOW, OMIT, 10**9]), at_flags()],
    "ioctl": set_flags,
    "setxattr": lambda: [path(), *attribute()],
    "lsetxattr": lambda: [path(), *attribute()],
    "fsetxattr": lambda: [pick(descriptors), *attribute()],
    "removexattr": lambda: [path(), attribute_name()],
    "lremovexattr": lambda: [path(), attribute_name()],
    "fremovexattr": lambda: [pick(descriptors), attribute_name()],
}


def opened(file):
    """The kernel remembers how a file was looked up, which changes nothing about it."""
    flags = fcntl.fcntl(file, fcntl.F_GETFL) & ~os.O_NOFOLLOW
    if flags & (os.O_WRONLY | os.O_RDWR) and stat.S_ISREG(os.fstat(file).st_mode):
        os.write(file, b"%d" % rng.randrange(1000))
    descriptors.append(file)
    if len(descriptors) > 8:
        os.close(descriptors.pop(1))
    return f"{file} {flags:o} {fcntl.fcntl(file, fcntl.F_GETFD)}"


def bind(name):
    with socket.socket(socket.AF_UNIX, pick([socket.SOCK_STREAM, socket.SOCK_DGRAM])) as new:
        new.bind(name)
        # Through `/proc/self`, the supervisor can give the kernel only the last name.
        return new.type, "/proc/" in str(name) or "/dev/" in str(name) or new.getsockname()


def is_bad_attribute(name, value=b"", size=0, flags=0):
    is_unreadable = size > 0 and isinstance(value, int)
    return not 0 < len(name) < 256 or is_unreadable or size > 65536 or flags & ~(os.XATTR_CREATE | os.XATTR_REPLACE)


def one_call():
    name = pick([*NUMBERS, *["openat", "openat2", "mkdirat"] * 4, "bind", "umask"])
    # There the fence has no `openat2`, so the results could not be compared.
    if name == "openat2" and KERNEL < [6, 2] and not more_names:
        name = "openat"
    # There the fence serves a call that the kernel lacks.
    if name == "fchmodat2" and KERNEL < [6, 6] and not more_names:
        name = "fchmodat"
    if name == "umask":
        return name, os.umask(pick([0, 0o22, 0o77, 0o27]))
    if name == "bind":
        address = path()[:100] or b"a"
        try:
            return name, address, bind(address)
        except OSError as error:
            return name, address, errno.errorcode[error.errno]
    arguments = ARGUMENTS[name]()
    paths = [a for a in arguments if isinstance(a, bytes)]
    words = [ctypes.c_long(a) if isinstance(a, int) else a for a in [NUMBERS[name], *arguments]]
    result = libc.syscall(*words)
    # A rename anywhere on the machine makes the kernel ask for a scoped `..` to be tried again.
    for _ in range(1000):
        if result < 0 and name == "openat2" and ctypes.get_errno() == errno.EAGAIN:
            result = libc.syscall(*words)
    if result < 0:
        result = errno.errorcode[ctypes.get_errno()]
        # Nobody can remove or move a name in `/proc/self/fd`, but only the process itself is told why.
        if name.startswith(("un", "rm", "rename")) and any(re.match(rb"/proc/.*self/fd/", a) for a in paths):
            result = "fails"
        # Older kernels look at the file before they look at the attribute.
        if name.endswith("xattr") and KERNEL < [6, 13] and is_bad_attribute(*arguments[1:]):
            result = "fails"
    elif name in ("open", "openat", "openat2", "creat"):
        result = opened(result)
    return name, [a[:60] if isinstance(a, bytes) else a for a in arguments], result


def show(name):
    status = os.lstat(name)
    time = status.st_mtime_ns if status.st_mtime < RECENT else "recent"
    print(repr(name), oct(status.st_mode), status.st_uid, status.st_gid, status.st_nlink, time, end=" ")
    if stat.S_ISLNK(status.st_mode):
        return print(repr(os.readlink(name)))
    os.chmod(name, 0o700)
    print([(key, os.getxattr(name, key)) for key in sorted(os.listxattr(name))], end=" ")
    if stat.S_ISREG(status.st_mode):
        with open(name, "rb") as file:
            print(file.read(), end="")
    print()
    for child in sorted(os.listdir(name)) if stat.S_ISDIR(status.st_mode) else []:
        show(os.path.join(name, child))


os.mkdir("keep")
for _ in range(int(count)):
    print(*one_call())
    if os.stat(descriptors[0]).st_mode & 0o700 != 0o700:
        os.fchmod(descriptors[0], 0o755)
if not more_names:
    show(".")
