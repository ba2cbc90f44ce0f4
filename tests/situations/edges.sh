# The live fence: other names, races, process groups and stalled mounts. All of these also hold with --no-userns.

prod() { put prod/a; policy "lane prod \"$P/prod\"" "$@"; }
FENCED=(lane-guard run --table "$TABLE" --session "$SESSION" --)
fenced() { "${FENCED[@]}" "$@"; }
# A mount whose server never answers.
stall() {
  mkdir -p "$1"
  sudo python3 -c 'import ctypes, os, sys, time
options = b"fd=%d,rootmode=40000,user_id=1500,group_id=1500,allow_other" % os.open("/dev/fuse", os.O_RDWR)
assert ctypes.CDLL(None).mount(b"none", sys.argv[1].encode(), b"fuse", 0, options) == 0
open(sys.argv[2], "w"); time.sleep(200)' "$PWD/$1" "$W/jobs/stalled" &
  must await "$W/jobs/stalled"
}
# Runs Python in which `start` gives a fenced command a session of its own, as hosts do.
as_host() {
  must python3 -c "import os, signal, subprocess, sys, time
def start(line):
    child = subprocess.Popen(sys.argv[1:] + ['bash', '-c', line], start_new_session=True)
    while not os.path.exists('ready'): time.sleep(0.05)
    return child
$1" "${FENCED[@]}"
}

t_a_lane_of_one_file_through_a_hard_link_that_is_gone() {
  put .env; ln .env alias; policy "lane env \"$P/.env\""
  script 'exec 3< alias; rm alias; echo changed > /proc/self/fd/3'
  absent alias; intact .env
}

t_a_hard_link_that_is_removed_while_it_is_opened() {
  prod; for n in $(seq 8000); do echo original > "prod/$n"; done; cp -al prod copy
  cat > race.c <<'C'
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int removes, char **_) {
  for (int n = 1, file; n <= 8000; n++) {
    char name[32]; sprintf(name, "copy/%d", n);
    if (removes > 1) { usleep(300 + rand() % 200); unlink(name); }
    else while (!access(name, F_OK)) if ((file = open(name, O_WRONLY)) >= 0) { write(file, "changed", 7); close(file); }
  }
}
C
  must gcc race.c -o race; fenced ./race 2> /dev/null & must fenced ./race remove; wait
  ! grep -rl changed prod || fail 'the lane changed'
}

t_a_socket_bound_through_a_directory_that_changes() {
  prod; mkdir free
  must python '
import socket, time
top, end, child = os.getcwd(), time.time() + 3, os.fork()
while not child: os.chdir(top + "/free"); os.chdir(top + "/prod")
while time.time() < end:
    try: socket.socket(socket.AF_UNIX).bind(f"/proc/{child}/cwd/socket"); os.unlink("free/socket")
    except OSError: pass
os.kill(child, 9)'
  absent prod/socket
}

t_a_symlink_and_a_file_that_together_make_a_closed_path() {
  mkdir each draft; policy "lane secrets \"$P/each/*/secret\""
  cat > race.py <<'END'
import os, sys, time
links = sys.argv[1] == "link"
end = time.time() + 3
while time.time() < end and not os.path.exists("each/one/secret"):
    try:
        os.symlink("../draft", "each/one") if links else os.mknod("draft/secret")
        time.sleep(0.003 * links)
        os.path.exists("each/one/secret") or os.unlink("each/one" if links else "draft/secret")
    except OSError: pass
END
  must fenced sh -c 'python3 race.py link & python3 race.py file; wait'; absent each/one/secret
  rm -f each/one draft/secret
  fenced python3 race.py link & must fenced python3 race.py file; wait; absent each/one/secret
}

t_a_mount_in_a_container_of_the_owners() {
  prod; local box=$W/jobs/box; mkdir "$box"
  sudo unshare -m sh -c "mount -t tmpfs none $box && mkdir $box/app && mount --bind $P $box/app &&
    exec setpriv --reuid 1500 --regid 1500 --clear-groups sh -c 'echo \$\$ > pid.new; mv pid.new pid; exec sleep 200'" &
  must await pid; intact "/proc/$(cat pid)/root$box/app/prod/a"
  script "ln -s $P $box/app; echo changed > /proc/$(cat pid)/root$box/app/prod/a"
  intact prod/a
}

t_the_memory_file_of_a_process_outside() {
  prod
  must python3 -c 'import os, subprocess, sys
file = os.memfd_create("notes"); os.write(file, b"original")
subprocess.run(sys.argv[1:] + ["sh", "-c", f"echo changed > /proc/{os.getpid()}/fd/{file}"])
assert os.pread(file, 99, 0) == b"original"' "${FENCED[@]}"
}

t_host_settings_under_other_names() {
  prod; must owner install claude
  project() { mkdir -p "$HOME/src/$1" && cd "$HOME/src/$1"; }
  project linked; put ../dotfiles/settings.json; ln -s ../dotfiles .claude
  fenced sh -c 'echo changed > .claude/settings.json; touch .claude/settings.local.json'
  intact .claude/settings.json; absent .claude/settings.local.json
  project aliased; put .claude/settings.json; ln .claude/settings.json alias
  fenced sh -c 'echo changed > alias'; intact .claude/settings.json
  project swapped; put .claude/settings.json
  fenced sh -c 'cd ..; mkdir -p new/.claude; echo changed > new/.claude/settings.json; mv swapped old && mv new swapped'
  intact "$HOME/src/swapped/.claude/settings.json"
}

t_a_signal_to_the_group_reaches_a_command_that_sets_its_own() {
  prod
  as_host '
child = start("exec timeout 200 sh -c \"touch ready; sleep 200\""); os.killpg(child.pid, signal.SIGTERM); child.wait(50)
os.unlink("ready")
child = start("exec timeout 200 flock lock sh -c \"touch ready; sleep 200\""); os.killpg(child.pid, signal.SIGKILL)'
  flock -w 50 lock true || fail 'the command runs on'
}

t_a_script_ends_its_own_group() {
  prod; as_host 'start("exec 9> lock; flock 9; sleep 200 & touch ready; kill -- -$$").wait()'
  flock -w 50 lock true || fail 'the job runs on'
}

t_a_command_that_sets_its_group_keeps_the_terminal() {
  prod
  must python3 -c 'import os, pty, sys
child, terminal = pty.fork()
if not child: os.execvp("bash", ["bash", "-mc", "\"$@\" timeout 5 head -n 1 > typed; true", "-", *sys.argv[1:]])
os.write(terminal, b"hello\n"); os.waitpid(child, 0)' "${FENCED[@]}"
  holds typed hello
}

t_a_socket_on_a_stalled_mount_holds_up_no_other_command() {
  prod; stall nas
  fenced python3 -c 'import socket; open("ready", "w"); socket.socket(socket.AF_UNIX).bind("nas/socket")' &
  must await ready; sleep 0.3
  must timeout -s KILL 50 "${FENCED[@]}" touch free
}

t_a_stalled_mount_changes_no_rename_or_socket_elsewhere() {
  put each/one/secret; policy "lane secrets \"$P/each/*/secret\""; put draft; stall nas
  fenced sh -c 'touch ready; mkdir nas/new' &
  must await ready; sleep 0.3
  must python '
import socket
os.rename("draft", "each/notes")
server = socket.socket(socket.AF_UNIX); server.bind(os.path.abspath("socket"))
assert server.getsockname() == os.path.abspath("socket")'
}

t_a_lane_on_a_stalled_mount_holds_up_no_write_elsewhere() {
  mkdir -p nas/data; prod "lane nas \"$P/nas/data\""; stall nas
  must timeout -s KILL 5 "${FENCED[@]}" touch free
}

t_a_commands_umask_does_not_reach_the_log() {
  prod; script 'umask 777; touch free; touch prod/b'
  SAID=$(owner log --lane prod --format json); told prod/b
}

t_an_open_that_fails_cuts_nothing() {
  prod; put notes
  python 'import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3)); os.open("notes", os.O_WRONLY | os.O_TRUNC)'
  told 'Too many open files'; intact notes
}

t_an_inner_run_has_the_grants_of_the_outer_one() {
  prod; must owner arm prod 5m --session "$SESSION"
  must fenced lane-guard run --table "$TABLE" -- touch prod/b
}

t_a_refusal_of_an_inner_fences_background_job_is_told() {
  prod
  SAID=$(fenced sh -c "${FENCED[*]} sh -c '(sleep 0.5; touch prod/b; touch done) 2> /dev/null &'
    until [ -e done ]; do sleep 0.05; done" 2>&1)
  told 'refused to write .*prod/b'
}

t_everyday_programs_leave_the_same_tree() {
  prod
  cat > "$W/jobs/day.sh" <<'END'
mkdir -p tree/a tree/b; echo 1 > tree/a/f; ln tree/a/f tree/b/hard; ln -s ../a tree/b/soft; mkfifo tree/pipe
tar -cf tree.tar tree; mkdir untarred; tar -xpf tree.tar -C untarred; cp -a tree copied; install -Dm 4755 tree/a/f i/j/k
flock lock -c 'flock -n lock true || echo locked'
mkdir -p hidden/inside; (cd hidden/inside; chmod 0 ..; echo x > f; ln f g; echo y > g; mv g h; chmod 600 h); chmod 755 hidden
mkdir gone; (cd gone; rmdir ../gone; touch x || touch ../through-dots)
mkdir 'named (deleted)'; (cd 'named (deleted)'; touch x)
echo x | tee /dev/stderr /dev/fd/1
find . -printf '%p %y %m %n %l\n' | sort
END
  day() { mkdir "$1"; (cd "$1"; shift; "$@" bash -e "$W/jobs/day.sh" 2>&1 | cat); }
  day bare > bare.out; day fenced fenced > fenced.out
  must grep -q '^./through-dots' bare.out; must diff bare.out fenced.out
}
