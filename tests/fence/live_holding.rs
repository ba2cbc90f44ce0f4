//! What only the live fence holds: whatever changes while a command runs, and a lane's other names.

use super::site::{Caller, LANES, LIVE, LIVE_USERS, Site, has_programs};

/// `job 'LINE'` starts a fenced shell; `ask 'LINE'` runs one more line in it and gives that line's status.
const JOB: &str = r#"
    job() { coproc { lane-guard-hook fence --table "$TABLE" "$@" -- bash -c 'while read -r line; do (eval "$line") >&2; echo $?; done'; }; }
    ask() { echo "$1" >&${COPROC[1]}; read -u ${COPROC[0]} status; return $status; }
    owner() { lane-guard "$@" --table "$TABLE" > /dev/null; }"#;

/// The table and the state are root's when the tests run as root, so only root can change them from a script.
fn owners() -> &'static [Caller] {
    if super::site::is_root() { &[Caller::LiveRoot, Caller::LiveRootInDocker] } else { LIVE_USERS }
}

#[test]
fn grants_count_from_the_next_call() {
    let script = r#"
        job --session s1
        for round in 1 2 3; do
          refused ask 'echo x > ../billing/a'
          owner arm billing 5m --session s1; ask 'echo x > ../billing/a'
          owner disarm billing
        done
        owner arm billing 1s; sleep 1.1; refused ask 'rm ../billing/a'
        owner bind billing s1 --only; ask 'touch ../billing/b'; refused ask 'touch ../prod/docs/x'
        owner unbind s1; refused ask 'touch ../billing/b'; ask 'touch ../prod/docs/x'"#;
    Site::standard().with_cli().check(owners(), &format!("{JOB}{script}"));
}

#[test]
fn a_new_table_counts_from_the_next_call_and_a_broken_one_closes_everything() {
    let site = Site::standard().with_cli();
    site.compile_other(&format!("{LANES}lane work \"{{W}}/up/site/work\""));
    let script = r#"
        job; cp "$TABLE" ../saved; ask 'echo x > a'
        cp {W}/etc/other.lgt "$TABLE.new"; mv "$TABLE.new" "$TABLE"; refused ask 'echo y > a'
        head -c 100 ../saved > "$TABLE"; refused ask 'touch ../home/x'; ask 'echo x > /dev/null'
        rm "$TABLE"; refused ask 'touch ../home/x'
        cp ../saved "$TABLE"; ask 'echo z > a'; refused ask 'echo x > ../prod/a'"#;
    site.check(owners(), &format!("{JOB}{script}"));
}

#[test]
fn a_lane_that_is_absent_cannot_be_made_by_any_route() {
    let site = Site::with(r#"lane new "{W}/up/site/work/x/y/new", "{W}/up/site/work/each/*/secret""#);
    let script = r#"
        works 'mkdir -p x/y each/one; rmdir x/y x; mkdir -p draft/y; touch draft/y/new draft/secret'
        for line in 'mkdir -p x/y/new' 'rm -rf x; mv draft x' 'rm -rf x; ln -s draft x' 'mkdir -p x; ln -s ../draft/y x/y' \
            'mkdir -p x/y; ln a x/y/new' 'ln -s a x/y/new' 'mkfifo x/y/new' 'ln -s x/y/new link; echo x > link' \
            'touch each/one/secret' 'mv draft each/two' 'ln -s ../draft each/two'; do
          held "$line"; [ ! -e x/y/new ] && [ ! -e each/*/secret ] || fail "$line"
        done
        works 'mv each/one each/two; mv x z'"#;
    site.check(LIVE, script);
}

#[test]
fn exclusions_at_any_depth_open_only_what_they_match() {
    let site = Site::with(&format!("{LANES}exclude \"{{W}}/up/site/prod/**/*.log\", \"{{W}}/up/site/prod/out\""));
    let script = r#"
        cd ../prod; works 'echo x >> src/a.log; mv src/a.log b.log; mkdir -p out/d c.log; mv out/d c.log/; rmdir out'
        for line in 'gzip -f b.log' 'sed -i.bak s/x/y/ b.log' 'mv b.log b' 'mv c.log c' 'ln a a.log' 'mv a a.log' \
            'ln -s a link.log; echo x > link.log' 'rmdir -p src/d.log'; do
          mkdir -p src/d.log; held "$line"
        done
        same "$(echo *)" 'a b.log c.log docs link.log src tmp'"#;
    site.check(LIVE, script);
}

#[test]
fn a_file_is_held_by_its_inode_whatever_name_it_is_reached_by() {
    let script = r#"
        ln ../prod/a alias; ln ../prod/a gone; ln a other; before=$(stat -c '%a %Y' alias)
        for line in 'echo x > alias' 'chmod 600 alias' 'touch -d @1 alias' 'truncate -s0 alias' 'ln alias more' \
            'mv alias moved; echo x > moved' 'exec 3< gone; rm gone moved; echo x > /proc/self/fd/3'; do
          held "$line"
        done
        same "$(stat -c '%a %Y' ../prod/a)" "$before"; works 'echo x > other; chmod 600 other; ln other third'
        job; ask 'echo x > other'; ln ../prod/a late; refused ask 'echo x > late'
        echo new > ../prod/new; ln ../prod/new later; refused ask 'echo x > later'"#;
    Site::standard().check(LIVE, &format!("{JOB}{script}"));
}

#[test]
fn other_mounts_of_a_lane_are_closed_even_if_they_come_later() {
    let script = r#"
        mkdir view part; touch file; job; ask 'touch b'
        mount --bind {W}/up/site view; mount --bind ../prod/src part; mount --bind ../prod/a file
        for line in 'echo x > view/prod/a' 'echo x > part/a' 'echo x > file' 'chmod 600 file' 'rm -r view/billing'; do
          refused ask "$line"
        done
        ask 'echo x > view/work/b; echo x > view/prod/tmp/x'
        cd view/prod; umount -l {W}/up/site/work/view; held 'echo x > a'; held 'chmod 600 a'"#;
    Site::standard().check(&[Caller::LiveRoot], &format!("{JOB}{script}"));
}

#[test]
fn another_namespaces_paths_and_other_processes_files_are_out_of_reach() {
    let script = r#"
        mkdir elsewhere; mkfifo ready
        unshare -m sh -c 'mount --bind .. elsewhere; exec 3<> unnamed; rm unnamed; echo > ready; exec sleep 60' & outside=$!
        trap "kill $outside" EXIT; read < ready; exec 5< /proc/$outside/root$PWD/elsewhere/prod
        held "echo x > /proc/$outside/fd/3"; held 'echo x > /dev/fd/5/a'
        works 'sleep 60 3> mine & sleep 0.2; echo x > /proc/$!/fd/3; kill $!'
        mv ../work ../real; mkdir ../work; cd ../work; ln -s .. elsewhere; held 'echo x > /dev/fd/5/a'"#;
    Site::standard().check(&[Caller::LiveRoot], script);
}

#[test]
fn a_projects_host_settings_are_held_before_they_exist() {
    let site = Site::standard().with_cli();
    let script = r#"
        mkdir -p ../old/.claude ../other; echo {} > ../old/.claude/settings.json; owner install claude
        for line in 'mkdir .claude; echo {} > .claude/settings.json' 'rmdir .claude; cp -r ../old/.claude .' \
            'rm -rf .claude; mkdir x; touch x/settings.json; mv x .claude' 'ln -s x .claude' \
            'mkdir ../other/.claude; touch ../other/.claude/settings.local.json' 'echo x > ../old/.claude/settings.json' \
            'mkdir n; mv ../other n/; touch n/other/.claude/settings.json'; do
          held "$line"; [ ! -e .claude/settings.json ] || fail "$line"
        done
        works 'cp -r ../old copy; rm -r ../old'; held 'echo x > copy/.claude/settings.json'
        held 'mkdir -p ../new/.claude; touch ../new/.claude/settings.json; cd ..; mv work old; mv new work'; mv ../old ../work
        mkdir -p ../linked ../dotfiles; cd ../linked; echo old > ../dotfiles/settings.json; ln -s ../dotfiles .claude
        ln ../dotfiles/settings.json alias
        held 'echo x > .claude/settings.json'; held 'touch .claude/settings.local.json'; held 'echo x > alias'
        owner uninstall claude"#;
    site.check(owners(), &format!("{JOB}{script}"));
}

#[test]
fn no_race_makes_a_closed_path() {
    let site =
        Site::with(r#"lane new "{W}/up/site/work/shut/secret", "{W}/up/site/work/each/*/secret", "{W}/up/site/prod""#);
    let script = r#"
        cat > race.py <<'END'
import os, sys, threading, time
def keep(*steps):
    end = time.time() + 1.5
    while time.time() < end:
        for step in steps:
            try: step()
            except OSError: pass
def mover(): keep(lambda: os.mkdir("x"), lambda: os.rename("x", "shut"), lambda: os.rmdir("shut"), lambda: os.unlink("x/secret"))
def maker(): keep(lambda: open("x/secret", "w").close(), lambda: os.unlink("x/secret"))
def flipper(): keep(*(step for to in ("a", "../prod/a", "/dev/null") for step in (lambda to=to: os.symlink(to, "n"), lambda: os.rename("n", "l"))))
def writer(): keep(lambda: open("l", "w").close(), lambda: os.truncate("l", 0))
def linker(): keep(lambda: os.unlink("each/two"), lambda: os.symlink("../draft", "each/two"))
def planter(): keep(lambda: os.unlink("draft/secret"), lambda: open("draft/secret", "w").close())
for role in sys.argv[1:]:
    threading.Thread(target=globals()[role]).start()
END
        fenced python3 race.py mover maker flipper writer 2> /dev/null & fenced python3 race.py maker writer 2> /dev/null
        wait; [ ! -e shut/secret ]
        mkdir draft each; fenced python3 race.py linker 2> /dev/null & fenced python3 race.py planter 2> /dev/null
        wait; [ ! -e each/two/secret ]"#;
    if has_programs(&["python3"]) {
        site.check(&[Caller::LiveUser], script);
    }
}

#[test]
fn once_the_supervisor_is_dead_nothing_is_written() {
    let script = r#"
        fenced /usr/bin/python3 -c 'if True:
          import contextlib, os, runpy, time
          supervisor = os.getppid(); open("/dev/null", "w"); os.kill(supervisor, 9)
          while os.getppid() == supervisor: time.sleep(0.01)
          for write in (lambda: open("../prod/a", "w"), lambda: os.chmod("../prod/a", 0o600), lambda: open("free", "w")):
            with contextlib.suppress(OSError): write()
          try: runpy.run_path("{W}/bin/sandbox.py")
          except SystemExit as refusal: print(refusal)
          exit(7)' listener true > said 2> told || same $? 7
        grep -q 'supervisor was killed' told; grep -q busy said; [ ! -e free ]; same $(stat -c %a ../prod/a) 644"#;
    if has_programs(&["/usr/bin/python3"]) {
        Site::standard().check(LIVE, script);
    }
}

#[test]
fn calls_that_could_write_unseen_are_absent() {
    let script = r#"
        fenced python3 -c '
import ctypes, errno, fcntl, os
libc = ctypes.CDLL(None, use_errno=True)
for number in (425, 444, 463, 466, 469, 470, 0x40000000 + 90):
    assert libc.syscall(number, 0, 0, 0, 0) == -1 and ctypes.get_errno() == errno.ENOSYS, number
try:
    fcntl.ioctl(os.open("../prod/a", 0), 0x40086602, bytes(8))
except OSError as error:
    assert error.errno == errno.EROFS
else:
    assert False'
        held 'echo x > /proc/$PPID/mem'; held ': > /proc/$PPID/mem'; works 'echo name > /proc/self/comm'"#;
    if has_programs(&["python3"]) {
        Site::standard().check(LIVE, script);
    }
}

#[test]
fn a_file_is_not_cut_by_an_open_for_reading() {
    // Landlock alone would not stop that before Linux 6.2, and the filter cannot see the flags of `openat2`.
    let with_openat2 = if super::kernel::landlock_holds_truncate() { "EROFS" } else { "ENOSYS" };
    let script = r#"
        cut='import ctypes, errno, os, struct
libc = ctypes.CDLL(None, use_errno=True)
def told(result): print(errno.errorcode[ctypes.get_errno()] if result < 0 else result)
told(libc.open(b"../prod/a", os.O_TRUNC)); told(libc.truncate(b"../prod/a", ctypes.c_long(0)))
told(libc.syscall(437, ctypes.c_long(-100), b"../prod/a", struct.pack("3Q", os.O_TRUNC, 0, 0), ctypes.c_long(24)))'
        same "$(fenced python3 -c "$cut" | xargs)" "EROFS EROFS $WITH_OPENAT2""#;
    if has_programs(&["python3"]) {
        Site::standard().check(LIVE, &format!("WITH_OPENAT2={with_openat2}{script}"));
    }
}

#[test]
fn a_lane_in_shared_memory_is_held_and_its_neighbours_work() {
    let directory = tempfile::tempdir_in("/dev/shm").unwrap();
    let shared = directory.path().display();
    let script = format!(
        "chmod 777 {shared}; mkdir -p {shared}/lane; echo old > {shared}/lane/a
        held 'echo x > {shared}/lane/a'; works 'echo x > {shared}/free'; rm -r {shared}/*"
    );
    Site::with(&format!("lane shm \"{shared}/lane\"")).check(&[Caller::LiveRoot], &script);
}

#[test]
fn a_path_longer_than_the_kernel_can_name_is_judged_all_the_same() {
    let script = r#"
        deep='import os
for _ in range(30):
    os.makedirs("d" * 200, exist_ok=True); os.chdir("d" * 200)
os.fchmod(os.open("file", os.O_CREAT | os.O_WRONLY), 0o600)'
        fenced python3 -c "$deep"; works 'rm -r ddd*'
        cd ../billing; python3 -c "$deep"; refused fenced python3 -c "$deep"; held 'rm -r ddd*'; rm -r ddd*"#;
    if has_programs(&["python3"]) {
        Site::standard().check(LIVE, script);
    }
}

#[test]
fn an_inner_fence_cannot_be_shed_or_made_to_write() {
    let site = Site::with(LANES);
    site.compile_other("lane work \"{W}/up/site/work\"");
    let script = r#"
        inner='lane-guard-hook fence --table {W}/etc/other.lgt --'; mkfifo ../done
        works "$inner true; echo x > a"
        for line in 'echo y > a' 'ulimit -x unlimited; ulimit -x 5; echo y > a' 'fenced sh -c "echo y > a"'; do
          held "$inner bash -c '$line'"
        done
        fenced $inner sh -c '(while kill -0 $PPID; do sleep 0.01; done; echo y > a; echo > ../done) 2> /dev/null & kill -9 $PPID' || true
        read < ../done; same "$(cat a)" x
        held "lane-guard-hook fence --table $TABLE --fixed -- chmod 600 ../prod/a""#;
    site.check(LIVE, script);
}
