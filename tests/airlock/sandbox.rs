//! What a job can see, use and leave behind.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use super::gate::{AIRLOCK, Gate, blocked};
use super::protocol::{chain, step};
use super::serving::{Serving, needs_curl, needs_sandbox};
use crate::support::{Ran, World, skip};

#[track_caller]
fn prints(gate: &Gate, code: &str, expected: &str) {
    let answer = gate.run(code).json();
    assert_eq!(json!([answer["status"], answer["stdout"]]), json!(["VERIFIED", expected]), "{code}: {answer}");
}

macro_rules! needs_python {
    () => {
        needs_sandbox!();
        if !Path::new("/usr/bin/python3").exists() {
            return skip("python3 is not installed");
        }
    };
}

fn is_running(argument: &str) -> bool {
    let command_lines =
        fs::read_dir("/proc").unwrap().filter_map(|process| fs::read(process.ok()?.path().join("cmdline")).ok());
    command_lines.into_iter().any(|line| line == format!("sleep\0{argument}\0").as_bytes())
}

#[track_caller]
fn wait_until(has_happened: impl Fn() -> bool) {
    assert!((0..6000).any(|_| has_happened() || (std::thread::sleep(Duration::from_millis(10)), false).1));
}

#[test]
fn a_job_sees_the_systems_programs_and_nothing_of_the_gate_or_its_user() {
    needs_sandbox!();
    let mut gate = Gate::honest();
    gate.world.write("home/secret", "x");
    gate.serving = None;
    let script = format!("exec 9< {{W}}/home 8< {{W}}/gate/token; exec \"$0\" {}", Serving::arguments(&[]).join(" "));
    gate.adopt(Serving::of(gate.world.command("sh", &["-c", &script, AIRLOCK]).env("SECRET", "hush")));
    prints(&gate, "pwd; ls -A . /tmp; cat; whoami", "/work\n.:\nout\n\n/tmp:\nnobody\n");
    prints(&gate, "for p in {W} /home /root /var /run /sys /etc/shadow; do ls -d $p; done", "");
    prints(&gate, "env | grep -c hush; cat /proc/[0-9]*/environ | grep -c hush", "0\n0\n");
    prints(&gate, "ls -l /proc/1/fd /proc/$$/fd | grep -c -e /home -e token -e socket", "0\n");
    prints(
        &gate,
        "for p in /x /usr/x /usr/bin/x /etc/passwd /dev/x /job/x /proc/sys/kernel/hostname; do (: > $p) && echo $p; done",
        "",
    );
    prints(
        &gate,
        "grep -E 'CapEff|NoNewPrivs' /proc/self/status; unshare -U true || echo no",
        "CapEff:\t0000000000000000\nNoNewPrivs:\t1\nno\n",
    );
    prints(&gate, "echo a > /dev/stdout; echo b > /dev/stderr && echo é | awk '{ print }' | wc -m", "a\n2\n");
}

#[test]
fn a_job_has_a_loopback_of_its_own_and_no_network() {
    needs_python!();
    let (gate, listener) = (Gate::honest(), TcpListener::bind("127.0.0.1:0").unwrap());
    gate.configure("language python");
    let code = format!(
        "import socket
print(socket.socket().connect_ex(('localhost', {})) != 0, [name for _, name in socket.if_nameindex() if name[0] in 'ew'])
own = socket.create_server(('localhost', 0)); socket.create_connection(own.getsockname())
try: socket.socket(socket.AF_VSOCK)
except OSError as error: print(error.errno)",
        listener.local_addr().unwrap().port()
    );
    prints(&gate, &code, "True []\n38\n");
}

#[test]
fn nothing_is_left_of_a_job() {
    needs_sandbox!();
    let gate = Gate::honest();
    let marker = format!("900.{}1", std::process::id());
    prints(&gate, &format!("touch a /tmp/a /dev/shm/a; setsid sleep {marker} & sleep 0.1; echo done"), "done\n");
    assert!(!is_running(&marker));
    prints(&gate, "ls a /tmp/a /dev/shm/a", "");
    let answer = gate.run("kill -9 -1 1; kill -STOP 1; kill -9 $$").exits(137).json();
    assert!(!answer["stderr"].as_str().unwrap().contains("Killed"));
}

#[test]
fn a_job_ends_with_its_gate_and_outlasts_its_client() {
    needs_sandbox!();
    let mut gate = Gate::real(&["--time", "10m", "--jobs", "1"]);
    let start = |gate: &Gate, marker: &str| {
        let client = gate.command(&["run", "sleep", marker]).stdout(Stdio::null()).spawn().unwrap();
        wait_until(|| is_running(marker));
        client
    };
    let marker = format!("900.{}2", std::process::id());
    let mut client = start(&gate, &marker);
    assert!(blocked(gate.run("true"), "http", 75).contains("busy"));
    gate.restart(&[]);
    assert_eq!(client.wait().unwrap().code(), Some(75));
    wait_until(|| !is_running(&marker));

    let mut client = start(&gate, &format!("2.{}3", std::process::id()));
    client.kill().and_then(|()| client.wait()).unwrap();
    wait_until(|| chain(&gate).len() == 1);
}

#[test]
fn time_and_output_are_bounded() {
    needs_curl!();
    let mut gate = Gate::real(&["--time", "1s"]);
    for endless in ["trap '' TERM; echo x; sleep 600", "yes", "exec >&- 2>&-; sleep 600", "kill -STOP $$"] {
        let ended = &step(&gate, endless)["execution"];
        let seen = ["killed_by", "report_invalid", "exit_code", "stdout", "stderr"].map(|name| &ended[name]);
        assert_eq!(json!(seen), json!(["timeout", true, 137, "", "Timeout\n"]), "{endless}");
    }
    assert!(blocked(gate.run("sleep 600"), "killed", 74).contains("time limit"));
    gate.restart(&["--output", "256KiB", "--time", "1m"]);
    prints(&gate, "head -c 256K /dev/zero", &"\0".repeat(256 << 10));
    assert!(blocked(gate.run("head -c 262145 /dev/zero"), "output", 74).contains("only 262144 bytes"));
    let flood = &step(&gate, "head -c 20M /dev/zero")["receipt"]["execution"];
    let seen = ["stdout_truncated", "stdout_sha256", "exit_code"].map(|name| &flood[name]);
    assert_eq!(json!(seen), json!([true, lane_guard_airlock::digest(vec![0; 1 << 20]), 0]));
    let largest = "for n in $(seq 63); do head -c 64K /dev/zero > out/$n; done; head -c 256K /dev/zero; head -c 128K /dev/zero >&2";
    gate.run(largest).exits(0);
}

#[test]
fn memory_is_bounded_for_all_processes_together() {
    needs_python!();
    let gate = Gate::real(&["--memory", "64MiB", "--time", "1m"]);
    gate.configure("language python");
    let run = |code: &str| gate.run(&format!("import ctypes, mmap, os, threading, time\nMB = 1 << 20\n{code}"));
    for greedy in [
        "x = b'x' * (1024 * MB); time.sleep(50)",
        "os.fork(); os.fork(); x = b'x' * (30 * MB); time.sleep(50)",
        "m = mmap.mmap(-1, 200 * MB)\nfor _ in range(200): m.write(b'x' * MB)\ntime.sleep(50)",
        "m = mmap.mmap(-1, 200 * MB)\nfor _ in range(200): m.write(b'x' * MB); m.madvise(mmap.MADV_DONTNEED)\ntime.sleep(50)",
        "ctypes.CDLL(None).prctl(4, 0); x = b'x' * (200 * MB); time.sleep(50)",
        "threading.Timer(0.2, lambda: (b'x' * (200 * MB), time.sleep(50))).start(); ctypes.CDLL(None).pthread_exit(0)",
        "for n in range(100_000): open(f'/tmp/{n}', 'w').close()\ntime.sleep(50)",
    ] {
        assert!(blocked(run(greedy), "killed", 74).contains("memory limit"), "{greedy}");
    }
    run("x = b'x' * (30 * MB); m = mmap.mmap(-1, 4096 * MB, mmap.MAP_PRIVATE); os.fork(); os.fork(); time.sleep(0.3)")
        .exits(0);
    run("import subprocess\nx = b'x' * (40 * MB)\nfor _ in range(300): subprocess.run(['true'])").exits(0);
    assert!(run("os.memfd_create('m')").exits(1).json()["stderr"].as_str().unwrap().contains("not implemented"));
    run("import multiprocessing\nif __name__ == '__main__': multiprocessing.Pool(2).map(abs, [1])").exits(0);
}

#[test]
fn processes_and_disk_are_bounded() {
    needs_sandbox!();
    let gate = Gate::real(&["--processes", "8", "--disk", "1MiB"]);
    let sleepers = |count| format!("for n in $(seq {count}); do sleep 60 & done; echo all");
    prints(&gate, &sleepers(7), "all\n");
    prints(&gate, &sleepers(8), "");
    for directory in ["/work", "/work/out", "/tmp", "/dev/shm"] {
        prints(
            &gate,
            &format!("cd {directory}; head -c 900K /dev/zero > a && echo fits; head -c 2M /dev/zero > a || echo full"),
            "fits\nfull\n",
        );
    }
}

#[test]
fn a_gate_that_is_root_in_a_user_namespace_still_bounds_processes() {
    needs_sandbox!();
    let mut gate = Gate::honest();
    gate.serving = None;
    let arguments = [&["-r", AIRLOCK], &Serving::arguments(&["--processes", "8"])[..]].concat();
    gate.adopt(Serving::of(&mut gate.world.command("unshare", &arguments)));
    prints(&gate, "grep CapEff /proc/self/status", "CapEff:\t0000000000000000\n");
    let answer = gate.run("for n in $(seq 20); do sleep 60 & done; wait").json();
    assert!(["limit on processes", "fork"].iter().any(|words| answer.to_string().contains(words)), "{answer}");
}

#[test]
fn artifacts_are_bounded_and_only_ever_the_jobs_own_files() {
    needs_curl!();
    let gate = Gate::honest();
    let code =
        "cd out; mkdir d; echo 1 > d/a; printf '\\377' > b; ln -s {W}/gate/token link; ln -s {W}/gate up; mkfifo fifo
        truncate -s 1E huge; touch \"$(printf '\\377')\"";
    let ran = &step(&gate, code)["execution"];
    let list = |list: &serde_json::Value, a: &str, b: &str| {
        json!(Vec::from_iter(list.as_array().unwrap().iter().map(|item| [&item[a], &item[b]])))
    };
    assert_eq!(list(&ran["artifacts"], "name", "text"), json!([["b", null], ["d/a", "1\n"]]));
    let other = "not a regular file";
    let dropped = json!([
        ["fifo", other],
        ["huge", "too large"],
        ["link", other],
        ["up", other],
        ["\u{fffd}", "name is not UTF-8"]
    ]);
    assert_eq!(list(&ran["artifacts_dropped"], "path", "reason"), dropped);
    assert_eq!(step(&gate, "rmdir out; ln -s {W}/gate out")["execution"]["artifacts"], json!([]));
    assert_eq!(step(&gate, "rmdir out")["execution"]["exit_code"], 0);

    let crowded = "for n in $(seq 500); do echo > out/#$n; done; truncate -s 1E out/huge; echo many";
    assert_eq!(gate.json(&["run", "--long", "--", crowded]).exits(0).json()["stdout"], "many\n");
    let signed = &gate.json(&["last"]).json()["receipt"]["execution"];
    assert_eq!(
        json!([signed["artifacts"].as_array().unwrap().len(), signed["notes"]]),
        json!([64, ["375 more artifacts dropped"]])
    );
}

#[test]
fn a_denied_program_is_denied_however_it_is_started() {
    needs_sandbox!();
    let gate = Gate::real(&["--deny", "awk,no-such-program", "--deny", "/usr/bin/sort"]);
    for code in [
        "awk 1",
        "w=aw; echo | /usr/bin/${w}k 1; sleep 600",
        "\"$(realpath /usr/bin/awk)\" 1",
        "cp /usr/bin/awk mine; env -i ./mine 1 4>&- || true",
        "echo /dev/null | xargs sort",
        "mawk 1",
        "printf x >/proc/1/fd/4; awk 1",
        "no-such-program",
    ] {
        let denial = gate.run(code);
        assert!(denial.json()["receipt_id"].is_string() && denial.json()["ran"] == true);
        assert!(blocked(denial, "denied", 126).contains("operator has denied (R-DENIED-PROGRAM)"), "{code}");
    }
    assert!(blocked(gate.json(&["last"]), "denied", 126).contains("`no-such-program`"));
    prints(&gate, "echo awk sort; grep -c x /dev/null # awk", "awk sort\n0\n");
    assert!(Serving::refusal(&World::empty(), &["--deny", "sh"]).contains("every job needs"));
}

#[test]
fn a_denied_program_is_found_in_an_exposed_directory() {
    needs_sandbox!();
    let tools = World::empty();
    for name in ["bin/mine", "bin/other"] {
        tools.write(name, "");
        lane_guard_disk::replace(&tools.path(name), b"#!/bin/sh\necho ran\n", 0o755).unwrap();
    }
    let top = tools.expand("{W}");
    std::fs::set_permissions(&top, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let gate = Gate::real(&["--deny", "mine", "--expose", &top]);
    blocked(gate.run(&format!("{top}/bin/mine")), "denied", 126);
    prints(&gate, &format!("{top}/bin/other"), "ran\n");
}

#[test]
fn the_operator_can_show_more_but_never_the_gates_files() {
    needs_sandbox!();
    let mut gate = Gate::honest();
    gate.world.write("work/data", "shown\n");
    gate.world.symlink("{W}", "alias");
    gate.restart(&["--expose", "{W}/alias/"]);
    prints(&gate, "cd {W}/alias; cat work/data; ls -A gate; touch work/new gate/new || echo no", "shown\nno\n");
    gate.serving = None;
    for (path, cause) in [("{W}/gate/token", "gate's own files"), ("/", "has its own"), ("{W}/absent", "No such file")]
    {
        assert!(Serving::refusal(&gate.world, &["--expose", path]).contains(cause), "{path}");
    }
}

#[test]
fn without_a_sandbox_nothing_runs_and_the_message_says_what_to_install() {
    needs_sandbox!();
    let mut gate = Gate::honest();
    gate.serving = None;
    let serve = |world: &World| {
        let mut command = world.command(AIRLOCK, &Serving::arguments(&[]));
        command.env("PATH", world.path("bin"));
        command
    };
    let install = |world: &World, script: &str| {
        world.write("bin/bwrap", &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(world.path("bin/bwrap"), fs::Permissions::from_mode(0o755)).unwrap();
    };
    assert!(Ran::of(&mut serve(&gate.world)).exits(2).stderr.contains("apt install bubblewrap"));
    assert!(!gate.world.path("gate/gate.lg").exists());

    install(&gate.world, "exec bwrap \"$@\"");
    gate.adopt(Serving::of(serve(&gate.world).stderr(Stdio::null())));
    gate.run("true").exits(0);
    for (script, remedy) in [
        ("echo 'bwrap: Unknown option --size' >&2; exit 1", "install bubblewrap 0.8"),
        ("echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1", "user namespaces"),
        ("exit 0", "install bubblewrap"),
    ] {
        install(&gate.world, script);
        let message = blocked(gate.run("touch {W}/work/ran"), "not_executed", 74);
        assert!(message.contains(remedy) && message.ends_with("Nothing ran."), "{message}");
    }
    assert!(!gate.world.path("work/ran").exists());
    assert_eq!(chain(&gate).len(), 4);
}
