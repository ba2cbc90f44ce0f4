"""Plays the scenario named by $SCENARIO against a command that is started behind the given words, if any."""

import atexit
import os
import pty
import select
import signal
import subprocess
import sys
import time

signal.signal(signal.SIGALRM, lambda *_: sys.exit("the scenario is stuck"))
signal.alarm(120)
for inherited in (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP):
    signal.signal(inherited, signal.SIG_DFL)


def words(code):
    return [*sys.argv[1:], sys.executable, "-uc", f"import os, signal, sys, time\n{code}"]


def start(code, **options):
    options = options or {"preexec_fn": os.setpgrp}
    child = subprocess.Popen(words(code), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options)
    # Left behind by a failure, it would keep standard error open, and the test would wait for ever.
    atexit.register(child.kill)
    return child


def run(code):
    subprocess.run(words(code), check=True)


def state_of(process):
    try:
        with open(f"/proc/{process}/stat") as status:
            return status.read().rsplit(") ", 1)[1][0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def until(holds):
    while not holds():
        time.sleep(0.01)


def signals():
    # Real-time signals queue, so a second copy cannot hide behind the first.
    counted, last = signal.SIGRTMIN + 1, signal.SIGRTMIN + 2
    for options in ({"preexec_fn": os.setpgrp}, {"start_new_session": True}):
        child = start(
            f"signal.pthread_sigmask(0, [{counted}, {last}, 1, 2, 10, 15, 28]); print()\n"
            f"while True: print(signal.sigwaitinfo([{counted}, {last}, 1, 2, 10, 15, 28]).si_signo)",
            **options,
        )
        child.stdout.readline()
        for send in (os.killpg, os.kill, os.killpg, os.killpg, os.kill) * 10:
            for number in (last, counted, last, 1, 2, 10, 15, 28):
                (send if number != last else os.kill)(child.pid, number)
                assert int(child.stdout.readline()) == number
        child.kill()


def stops():
    child = start("print(os.getpid()); sys.stdin.readline(); os.kill(os.getpid(), signal.SIGUSR1)")
    command = int(child.stdout.readline())
    for stop, send, target in [
        (signal.SIGTSTP, os.killpg, child.pid),
        (signal.SIGTSTP, os.kill, child.pid),
        (signal.SIGSTOP, os.killpg, child.pid),
        (signal.SIGSTOP, os.kill, command),
        (signal.SIGTTIN, os.kill, command),
    ]:
        send(target, stop)
        assert os.WSTOPSIG(os.waitpid(child.pid, os.WUNTRACED)[1]) == stop
        until(lambda: state_of(command) == "T")
        send(target, signal.SIGCONT)
        assert os.WIFCONTINUED(os.waitpid(child.pid, os.WCONTINUED)[1])
        until(lambda: state_of(command) == "S")
        time.sleep(0.05)
    child.stdin.close()
    assert child.wait() == -signal.SIGUSR1


def kills():
    for kill in (os.kill, os.killpg):
        child = start(
            "if os.fork() == 0: os.setsid(); print(os.getppid()); sys.stdin.readline(); os.mkdir('late'); print('done')\n"
            "else: time.sleep(60)"
        )
        command = int(child.stdout.readline())
        kill(child.pid, signal.SIGKILL)
        assert child.wait() == -signal.SIGKILL
        until(lambda command=command: state_of(command) == "Z")
        child.stdin.close()
        assert child.stdout.read() == "done\n"
        os.rmdir("late")


def groups():
    for number in (signal.SIGTERM, signal.SIGKILL):
        child = start("os.setpgrp()\nif os.fork() == 0: print(os.getpid())\ntime.sleep(60)")
        helper = int(child.stdout.readline())
        os.killpg(child.pid, number)
        assert child.wait() == -number
        until(lambda helper=helper: state_of(helper) == "Z")
    child = start("if helper := os.fork(): print(helper); os.killpg(os.getpid(), 15)\ntime.sleep(60)")
    helper = int(child.stdout.readline())
    assert child.wait() == -signal.SIGTERM
    until(lambda: state_of(helper) == "Z")


def streams():
    extra, theirs = os.pipe()
    child = start(f"os.close(1); os.close({theirs}); os.close(0); time.sleep(60)", pass_fds=[theirs])
    os.close(theirs)
    assert child.stdout.read() == "" and os.read(extra, 1) == b""
    try:
        while True:
            os.write(child.stdin.fileno(), bytes(4096))
    except BrokenPipeError:
        assert child.poll() is None
    child.terminate()
    assert child.wait() == -signal.SIGTERM


def fifos():
    os.mkfifo("fifo")
    run(
        "def give_up(*_): raise TimeoutError\n"
        "signal.signal(signal.SIGALRM, give_up); signal.setitimer(0, 0.1)\n"
        "try: open('fifo', 'w'); sys.exit(1)\n"
        "except TimeoutError: pass"
    )
    child = start(
        "import ctypes; signal.signal(10, lambda *_: None); signal.siginterrupt(10, False); print()\n"
        "print(ctypes.CDLL(None).open(b'fifo', os.O_WRONLY) > 0)"
    )
    child.stdout.readline()
    for _ in range(3):
        time.sleep(0.05)
        child.send_signal(10)
    with open("fifo") as reader:
        assert reader.read() == "" and child.stdout.read() == "True\n"
    child = start(
        "if (writer := os.fork()) == 0: open('fifo', 'w')\n"
        "time.sleep(0.1); os.kill(writer, 9); os.wait(); time.sleep(0.2)\n"
        "signal.alarm(1); open('fifo')"
    )
    assert child.wait() == -signal.SIGALRM
    child = start("import threading; threading.Thread(target=open, args=('fifo', 'w')).start(); time.sleep(0.1); print()")
    child.stdout.readline()
    os.killpg(child.pid, signal.SIGTSTP)
    assert os.WIFSTOPPED(os.waitpid(child.pid, os.WUNTRACED)[1])
    os.killpg(child.pid, signal.SIGCONT)
    with open("fifo"):
        assert child.wait() == 0
    os.unlink("fifo")


def terminal():
    shell, keys = pty.fork()
    if shell == 0:
        os.execvpe("bash", ["bash", "--norc", "-i"], os.environ | {"PS1": "ready> ", "TERM": "dumb"})

    def press(text, expected):
        os.write(keys, text.encode())
        seen = b""
        while expected.encode() not in seen:
            assert select.select([keys], [], [], 20)[0], (text, seen)
            seen += os.read(keys, 999)
        # The prompt that follows must not pass for the answer to the next keys.
        while select.select([keys], [], [], 0.1)[0]:
            os.read(keys, 999)

    press(" ".join([*sys.argv[1:], "sh -c 'echo $((6*7)) > /dev/tty; read a; echo got$a; exec sleep 60'\n"]), "42")
    press("\x1a", "Stopped")
    press("echo status$?\n", "status148")
    press("fg\n", "sleep 60")
    press("it\n", "gotit")
    press("\x03", "ready> ")
    press("echo status$?\n", "status130")
    # `timeout` and a shell each make a process group of their own.
    press(" ".join([*sys.argv[1:], "timeout 60 sh -c 'echo $((7*7)); read a; echo got$a; exec sleep 60'\n"]), "49")
    press("more\n", "gotmore")
    press("\x03", "ready> ")
    press(" ".join(["PS1=inner$((1+1))", *sys.argv[1:], "bash --norc -i\n"]), "inner2")
    press("sh -c 'echo $((8*8)); exec sleep 60'\n", "64")
    press("\x1a", "Stopped")
    press("kill -9 %1; sleep 0.2; suspend\n", "ready> ")
    press("fg\n", "inner2")
    press("exit\n", "ready> ")
    os.close(keys)
    os.waitpid(shell, 0)


def umasks():
    run(
        "import concurrent.futures, stat\n"
        "def make(name): os.close(os.open(name, os.O_CREAT, 0o777)); mode = os.stat(name).st_mode; os.unlink(name); return mode\n"
        "with concurrent.futures.ThreadPoolExecutor(4) as pool:\n"
        "    for mask in [0, 0o77, 0o22, 0o27] * 40:\n"
        "        busy = pool.map(make, 'wxyz'); os.umask(mask); list(busy)\n"
        "        assert {stat.S_IMODE(mode) for mode in pool.map(make, 'wxyz')} == {0o777 & ~mask}"
    )


def busy_writers():
    run("""
import socket
os.mkdir("busy")
writers = []
for name in "abcd":
    if (writer := os.fork()) == 0:
        while True: os.mkdir("busy/" + name); os.rmdir("busy/" + name)
    writers.append(writer)
try:
    for _ in range(200):
        with socket.socket(socket.AF_UNIX) as new:
            new.bind(address := os.path.abspath("../socket")); os.unlink(address); assert new.getsockname() == address
finally:
    for writer in writers: os.kill(writer, 9); os.wait()
""")
    subprocess.run(["rm", "-r", "busy"], check=True)


def odds_and_ends():
    run("""
import ctypes, errno, fcntl, resource, socket
libc = ctypes.CDLL(None, use_errno=True)
def fails(call, *arguments):
    try: call(*arguments)
    except OSError as error: return errno.errorcode[error.errno]

name = b"/lane-guard-%d" % os.getpid()
assert libc.mq_open(name, os.O_CREAT | os.O_RDWR, 0o600, None) > 0, ctypes.get_errno()
libc.mq_unlink(name)

for _ in range(300):
    with open("lock", "w") as first: fcntl.flock(first, fcntl.LOCK_EX)
    with open("lock") as second: fcntl.flock(second, fcntl.LOCK_EX | fcntl.LOCK_NB)

memory = os.memfd_create("m"); os.fchmod(memory, 0o600)
with open(f"/proc/self/fd/{memory}", "w") as again: again.write("x")
reader, writer = os.pipe()
with open(f"/dev/fd/{writer}", "w") as again: again.write("y")
assert os.read(memory, 1) + os.read(reader, 1) == b"xy"

one, other = (socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) for _ in range(2))
os.mkdir("sockets"); one.bind("sockets/one"); other.bind(os.path.abspath("sockets/other"))
one.sendto(b"?", "sockets/other"); other.sendto(b"!", other.recvfrom(1)[1]); assert one.recv(1) == b"!"
assert fails(one.bind, "sockets/again") == "EINVAL"
socket.socket().bind(("127.0.0.1", 0)); socket.socket(socket.AF_UNIX).bind(b"\\0" + name)

os.truncate("lock", 50); resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); assert fails(os.truncate, "lock", 101) == "EFBIG"
resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3)); assert fails(open, "never", "x") == "EMFILE"
assert fails(open, "lock", "w") == "EMFILE" and os.path.getsize("lock") == 50 and not os.path.exists("never")
""")
    subprocess.run(["rm", "-r", "sockets", "lock"], check=True)


globals()[os.environ["SCENARIO"]]()
