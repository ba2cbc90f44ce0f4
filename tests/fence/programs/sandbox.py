"""Runs a command under a seccomp filter like another sandbox's.

sandbox.py listener COMMAND...     holds the process tree's one listener, as WSL2 can
sandbox.py CALL,... COMMAND...     refuses those calls with EPERM
"""

import ctypes
import os
import platform
import signal
import struct
import sys

NUMBERS = {
    "x86_64": {"seccomp": 317, "unshare": 272, "process_vm_readv": 310, "pidfd_getfd": 438, "openat2": 437},
    "aarch64": {"seccomp": 277, "unshare": 97, "process_vm_readv": 270, "pidfd_getfd": 438, "openat2": 437},
}[platform.machine()]
LOAD, IF_EQUAL, RETURN = 0x20, 0x15, 0x06
NEW_LISTENER, NO_NEW_PRIVS = 8, 38

what, *command = sys.argv[1:]
program = [(LOAD, 0, 0, 0)]
for call in [] if what == "listener" else what.split(","):
    program += [(IF_EQUAL, 0, 1, NUMBERS[call]), (RETURN, 0, 0, 0x50001)]
program.append((RETURN, 0, 0, 0x7FFF0000))
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in program))
libc = ctypes.CDLL(None, use_errno=True)
libc.prctl(NO_NEW_PRIVS, 1, 0, 0, 0)
header = struct.pack("HP", len(program), ctypes.addressof(code))
listener = libc.syscall(NUMBERS["seccomp"], 1, NEW_LISTENER if what == "listener" else 0, header)
if listener < 0:
    sys.exit(os.strerror(ctypes.get_errno()))
if what == "listener":
    os.set_inheritable(listener, True)
# Python changes these for itself.
os.environ.pop("LC_CTYPE", None)
for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored, signal.SIG_DFL)
os.execvp(command[0], command)
