//! The Airlock client, alone and through our own gate.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use serde_json::Value;

use crate::measure::race;
use crate::report::{self, time};
use crate::site::Site;
use crate::tools::{self, FLOOR, Tools};

/// What the gate's sandbox is made of, without its limits, filter and receipt.
const BARE: &str = "--unshare-all --die-with-parent --new-session --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib \
    --symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp --tmpfs /work --chdir /work";

struct Gate(Child);

impl Gate {
    fn start(tools: &Tools, directory: &str) -> Gate {
        let mut serve = Command::new(tools.airlock());
        serve.args(["serve", "--dir", directory, "--listen", "127.0.0.1:0", "--format", "json"]).stdout(Stdio::piped());
        let mut gate = Gate(serve.spawn().unwrap());
        BufReader::new(gate.0.stdout.take().unwrap()).lines().next().expect("the gate did not start").unwrap();
        gate
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

pub fn jobs(tools: &Tools) {
    report::heading(
        "A whole `airlock run` process, through our gate",
        &["job", "ours", "bare bubblewrap", "of bare (3×)"],
    );
    let (bubblewrap, home) = (tools::packaged("bwrap", "bubblewrap"), Site::empty());
    let _gate = Gate::start(tools, &home.path("gate"));
    let site = Site::with_lanes(tools, 3, &fs::read_to_string(home.path("gate/gate.lg")).unwrap());
    let lines = |count| String::from_iter((0..count).map(|_| format!("{:09}\n", fastrand::u32(..1_000_000_000))));
    for (name, code, input) in [
        ("echo", "echo hello", String::new()),
        ("sort, 3 KB of input", "sort input/input.txt | tail -3", lines(300)),
        ("sort, 30 KB of input", "sort input/input.txt | tail -3", lines(3000)),
        ("python3", "python3 -c 'print(6 * 7)'", String::new()),
    ] {
        let (table, input) = (site.table(), site.file(&input).display().to_string());
        let ours = site.run(&tools.airlock(), &["run", "--table", &table, "--input", &input, "--", code]);
        let given = if code.contains("input") { &["--ro-bind", &input, "/work/input/input.txt"][..] } else { &[] };
        let bare = [&Vec::from_iter(BARE.split_whitespace()), given, &["sh", "-c", code]].concat();
        let [ours, bare] = race([&[ours.printing("VERIFIED", 1)], &[site.run(&bubblewrap, &bare).printing("\n", 1)]]);
        report::row(&[name.into(), time(ours), time(bare), report::times_floor(ours, bare, 3.0)]);
    }

    report::heading("Clients that start at once", &["clients", "all done", "verified", "busy"]);
    for count in [20, 200] {
        let (start, mut client) = (Instant::now(), Command::new(tools.airlock()));
        client
            .args(["run", "--table", &site.table(), "true"])
            .env("XDG_DATA_HOME", site.path("data"))
            .stdout(Stdio::piped());
        let clients = Vec::from_iter((0..count).map(|_| client.spawn().unwrap()));
        let answers = clients.into_iter().map(|client| client.wait_with_output().unwrap().stdout);
        let answers = Vec::from_iter(answers.map(|answer| String::from_utf8(answer).unwrap()));
        let [verified, busy] = ["VERIFIED", "busy"].map(|word| answers.iter().filter(|it| it.contains(word)).count());
        assert_eq!(verified + busy, count, "{answers:?}");
        report::row(&[count.to_string(), time(start.elapsed()), verified.to_string(), busy.to_string()]);
    }
}

pub fn verify(tools: &Tools) {
    report::heading("A whole `airlock verify` process", &["policy", "ours", "/bin/true", "of floor (3×)"]);
    let vectors =
        include_str!("../tests/airlock/vectors.jsonl").lines().map(|line| serde_json::from_str(line).unwrap());
    let vectors: Vec<Value> = vectors.filter(|vector: &Value| vector["expected"] == "VERIFIED").collect();
    let gate = format!("gate sandbox {{\n  url \"https://127.0.0.1\"\n  key {}\n}}\n", vectors[0]["public_key_hex"]);
    let answers = vectors.iter().map(|vector| serde_json::from_str::<Value>(vector["body"].as_str().unwrap()).unwrap());
    let receipts: Vec<Value> = answers.map(|answer| answer["receipt"].clone()).filter(Value::is_object).collect();
    for lanes in [3, 10_000] {
        let site = Site::with_lanes(tools, lanes, &gate);
        let verify = |receipt: &Value| {
            site.guarded(&tools.airlock(), &["verify", "-"])
                .reading(site.file(&receipt.to_string()))
                .printing("VERIFIED", 1)
        };
        let [ours, floor] = race([&receipts.iter().map(verify).collect::<Vec<_>>(), &[site.run(FLOOR.as_ref(), &[])]]);
        report::row(&[format!("{lanes} lanes"), time(ours), time(floor), report::times_floor(ours, floor, 3.0)]);
    }
}
