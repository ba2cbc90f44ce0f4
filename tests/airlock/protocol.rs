//! The gate as another client sees it. curl is that client.

use std::collections::HashSet;
use std::process::Stdio;

use serde_json::{Value, json};

use super::gate::{Gate, blocked, public_key};
use super::serving::{Serving, needs_curl, needs_sandbox};
use crate::support::{Ran, World, skip};

/// The status, headers and body.
fn curl_as(gate: &Gate, authorization: &str, route: &str, options: &[&str]) -> (u16, String, Value) {
    let (url, header) = (format!("{}{route}", gate.url), format!("Authorization: {authorization}"));
    let usual = ["-sSi", "-m", "100", "--cacert", "{W}/gate/ca.pem", "-H", &header, "-H", "Expect:", &url];
    let answer = Ran::of(&mut gate.world.command("curl", &[&usual, options].concat())).exits(0).stdout;
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), head.to_owned(), serde_json::from_str(body).unwrap())
}

pub fn curl(gate: &Gate, route: &str, options: &[&str]) -> (u16, String, Value) {
    curl_as(gate, &format!("Bearer {}", gate.world.read("gate/token").trim()), route, options)
}

/// The whole answer to a shell job.
pub fn step(gate: &Gate, code: &str) -> Value {
    let (status, _, step) =
        curl(gate, "/api/arena", &["--data-raw", &json!({"lang": "bash", "code": code}).to_string()]);
    assert_eq!(status, 200, "{step}");
    step
}

/// Follows the chain from its head to its start through the client, which verifies each receipt.
pub fn chain(gate: &Gate) -> HashSet<String> {
    let (health, mut ids) = (gate.json(&["health"]).exits(0).json(), HashSet::new());
    let mut next = health["chain_head"].clone();
    while let Some(id) = next.as_str() {
        let fetched = gate.json(&["receipt", id]).json();
        assert!(ids.insert(id.to_owned()) && fetched["receipt_id"] == id, "{fetched}");
        next = fetched["receipt"]["prev_hash"].clone();
    }
    assert_eq!(health["receipts"], ids.len());
    ids
}

fn names(object: &Value) -> String {
    let mut names = Vec::from_iter(object.as_object().unwrap().keys().cloned());
    names.sort();
    names.join(" ")
}

#[test]
fn the_pasted_block_leads_to_a_verified_job() {
    needs_sandbox!();
    let world = World::empty();
    // Quotes, a backslash and glob characters must come through the policy as they are.
    let directory = "{W}/an \"odd\" [é]*\\/gate/";
    let arguments = ["serve", "--format", "json", "--dir", directory, "--listen", "localhost:0", "--time", "2m"];
    let _serving = Serving::of(&mut world.command(super::gate::AIRLOCK, &arguments));
    let block = world.read(&format!("{}gate.lg", &directory[4..]));
    assert!(block.starts_with("gate local {") && block.contains("2m30s"), "{block}");
    world.write("etc/block.lg", &block);
    world.run(&["fmt", "--check", "{W}/etc/block.lg"]).exits(0);
    world.compile("", &format!("lane work \"{{W}}/work\"\n{block}"));
    let ran = world.guard(&["airlock", "run", "--", "echo hello"]).exits(0);
    assert!(ran.stdout.starts_with("VERIFIED ") && ran.stdout.ends_with("]\nhello\n"), "{ran:?}");
}

#[test]
fn steps_and_receipts_have_exactly_the_members_of_upstream() {
    needs_curl!();
    let gate = Gate::real(&["--deny", "nmap"]);
    let recorded = include_str!("vectors.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let recorded =
        Vec::from_iter(recorded.filter_map(|vector| serde_json::from_str::<Value>(vector["body"].as_str()?).ok()));
    let like = |status: &str| recorded.iter().find(|step| step["status"] == status).unwrap();
    let (ran, denied) = (step(&gate, "echo hi; echo a > out/a"), step(&gate, "nmap"));
    let shared = ["", "/action", "/stats", "/receipt", "/receipt/decision", "/receipt/decision/blast_radius/factors"];
    for pointer in shared.into_iter().chain(["/execution", "/cleanup", "/receipt/execution"]) {
        assert_eq!(
            names(ran.pointer(pointer).unwrap()),
            names(like("executed").pointer(pointer).unwrap()),
            "{pointer}"
        );
    }
    for pointer in shared {
        assert_eq!(
            names(denied.pointer(pointer).unwrap()),
            names(like("blocked").pointer(pointer).unwrap()),
            "{pointer}"
        );
    }
    assert_eq!(names(&ran["execution"]["artifacts"][0]), "name preview sha256 size text");
    assert_eq!(ran["receipt"]["execution"]["runtime"], "bubblewrap");
    assert_eq!(json!([ran["receipt"]["prev_hash"], denied["receipt"]["prev_hash"]]), json!([null, ran["receipt_id"]]));
    assert_eq!(curl(&gate, &format!("/api/receipt/{}", ran["receipt_id"].as_str().unwrap()), &[]).2, ran["receipt"]);
    assert_eq!(curl(&gate, "/healthz", &[]).2["chain_head"], denied["receipt_id"]);
    assert_eq!(curl(&gate, "/api/policy", &[]).2["policy_sha256"], ran["receipt"]["decision"]["policy_sha256"]);
}

#[test]
fn openssl_agrees_on_the_post_quantum_key_exchange() {
    needs_sandbox!();
    const GROUP: &str = "X25519MLKEM768";
    let has_it = |openssl: &std::path::PathBuf| {
        let listed = std::process::Command::new(openssl).args(["list", "-kem-algorithms"]).output();
        listed.is_ok_and(|listed| String::from_utf8_lossy(&listed.stdout).contains(GROUP))
    };
    let path = std::env::var_os("PATH").unwrap();
    let Some(openssl) = std::env::split_paths(&path).map(|directory| directory.join("openssl")).find(has_it) else {
        return skip("OpenSSL 3.5 is not installed");
    };
    let gate = Gate::honest();
    let (address, groups) = (gate.url.trim_start_matches("https://"), format!("P-384:X25519:{GROUP}"));
    let arguments =
        ["s_client", "-brief", "-verify_return_error", "-CAfile", "{W}/gate/ca.pem", "-groups", &groups, address];
    let mut client = gate.world.command(openssl.to_str().unwrap(), &arguments);
    let said = Ran::of(client.stdin(std::process::Stdio::null())).exits(0).stderr;
    assert!(said.contains(&format!("group: {GROUP}")) && said.contains("Verification: OK"), "{said}");
}

#[test]
fn python_and_openssl_accept_the_certificate_and_the_signature() {
    needs_curl!();
    if ["python3", "openssl"].iter().any(|program| std::process::Command::new(program).arg("-h").output().is_err()) {
        return skip("python3 or openssl is not installed");
    }
    let gate = Gate::honest();
    assert_eq!(curl(&gate, "/api/pubkey", &[]).2["public_key_hex"], public_key(1));
    let client = r#"
import hashlib, json, ssl, subprocess, sys, urllib.request
tls = ssl.create_default_context(cafile="../gate/ca.pem")
tls.verify_flags |= ssl.VERIFY_X509_STRICT
def call(route, body=None):
    headers = {"Authorization": "Bearer " + open("../gate/token").read().strip()}
    return json.load(urllib.request.urlopen(urllib.request.Request(sys.argv[1] + route, body, headers), context=tls))
receipt = call("/api/arena", json.dumps({"lang": "bash", "code": "echo > out/é", "mode": "code"}).encode())["receipt"]
hash, signature = receipt.pop("hash"), receipt.pop("sig_ed25519")
signed = json.dumps(receipt, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
assert hashlib.sha256(signed).hexdigest() == hash
for name, data in [("p", signed), ("s", bytes.fromhex(signature)), ("k", call("/api/pubkey")["public_key_pem"].encode())]:
    with open(name, "wb") as file: file.write(data)
subprocess.run("openssl pkeyutl -verify -pubin -inkey k -rawin -in p -sigfile s".split(), check=True)
"#;
    Ran::of(&mut gate.world.command("python3", &["-c", client, &gate.url.replace("127.0.0.1", "localhost")])).exits(0);
}

#[test]
fn every_route_demands_the_token() {
    needs_curl!();
    let gate = Gate::honest();
    let token = gate.world.read("gate/token").trim().to_owned();
    for wrong in ["", "Bearer", "Bearer x", &token, &format!("Basic {token}"), &format!("Bearer {}", &token[..63])] {
        for route in ["/healthz", "/api/pubkey", "/api/policy", "/api/receipt/0", "/api/arena"] {
            let (status, head, _) = curl_as(&gate, wrong, route, &[]);
            assert!(status == 401 && head.contains("www-authenticate: Bearer"), "{route} {head}");
        }
        assert_eq!(curl_as(&gate, wrong, "/api/arena", &["-d", r#"{"lang":"bash","code":":"}"#]).0, 401);
    }
    assert_eq!(curl_as(&gate, &format!("bearer {token}"), "/healthz", &[]).2["receipts"], 0);
}

#[test]
fn bad_requests_get_upstreams_errors_and_nothing_runs() {
    needs_curl!();
    let gate = Gate::honest();
    let post = |body: &str, options: &[&str]| {
        gate.world.write("work/body", body);
        let (status, _, answer) = curl(&gate, "/api/arena", &[&["--data-binary", "@body"], options].concat());
        (status, answer["error"].as_str().unwrap_or_default().to_owned())
    };
    let job = |code: usize, input: usize| {
        json!({"lang": "bash", "code": "#".repeat(code), "input_text": "é".repeat(input)}).to_string()
    };
    for body in [
        "",
        "[]",
        "{",
        r#"{"language":"bash","code":":"}"#,
        r#"{"lang":"zsh","code":":"}"#,
        r#"{"lang":{"bash":null},"code":":"}"#,
        r#"{"lang":"bash","code":1}"#,
        r#"{"lang":"bash","code":":","cwd":"/"}"#,
        r#"{"lang":"bash","code":":","code":"id"}"#,
        r#"{"lang":"bash","code":":","mode":"demo"}"#,
        &job(0, 0),
        &job(8193, 0),
        &job(1, 32769),
        &"[".repeat(90_000),
    ] {
        assert_eq!(post(body, &[]), (422, "bad_request".into()), "{body:.80}");
    }
    for length in [98305, 8 << 20] {
        assert_eq!(post(&" ".repeat(length), &[]), (413, "too_large".into()));
    }
    assert_eq!(post(&job(1, 0), &["-H", "Transfer-Encoding: chunked"]), (411, "length_required".into()));
    assert_eq!(curl(&gate, "/api/arena", &["-XPOST"]).0, 411);
    assert_eq!([curl(&gate, "/api/arena", &[]).0, curl(&gate, "/healthz", &["-XPUT"]).0], [405; 2]);
    assert_eq!(curl(&gate, "/signing.key", &[]).2, json!({"detail": "Not Found"}));
    for hash in ["0".repeat(64), "A".repeat(64), "..%2Ftoken".into(), String::new()] {
        let (status, _, answer) = curl(&gate, &format!("/api/receipt/{hash}"), &[]);
        assert_eq!((status, answer["error"].as_str()), (404, Some("not_found")));
    }
    assert_eq!(chain(&gate).len(), 0);
    assert_eq!(post(&job(8192, 32768), &[]).0, 200);
}

#[test]
fn a_rate_limit_says_how_long_to_wait() {
    needs_sandbox!();
    let gate = Gate::real(&["--rate", "2"]);
    (0..2).for_each(|_| drop(gate.run("true").exits(0)));
    let refused = gate.run("true");
    assert!((1..=60).contains(&refused.json()["retry_after"].as_u64().unwrap()));
    assert!(blocked(refused, "http", 75).ends_with("Nothing ran."));
    assert_eq!(chain(&gate).len(), 2);
}

#[test]
fn two_hundred_requests_at_once_are_answered_or_told_busy() {
    needs_sandbox!();
    let gate = Gate::real(&["--jobs", "2"]);
    let start = |number| {
        let mut client = gate.command(&["run", "--format", "json", "--", &format!("sleep 0.2; echo {number}")]);
        client.stdout(Stdio::piped()).spawn().unwrap()
    };
    let (mut verified, mut busy) = (HashSet::new(), 0);
    for (number, client) in Vec::from_iter((0..200).map(start)).into_iter().enumerate() {
        let answer: Value = serde_json::from_slice(&client.wait_with_output().unwrap().stdout).unwrap();
        if answer["status"] == "VERIFIED" {
            assert_eq!(answer["stdout"], format!("{number}\n"));
            verified.insert(answer["receipt_id"].as_str().unwrap().to_owned());
        } else {
            assert!(answer["ran"] == false && answer["message"].as_str().unwrap().contains("busy"), "{answer}");
            busy += 1;
        }
    }
    assert!(busy > 0 && verified.len() >= 2, "{busy} were busy");
    assert_eq!(chain(&gate), verified);
}

#[test]
fn silent_connections_and_plain_http_hold_up_nobody() {
    needs_curl!();
    let gate = Gate::honest();
    let connect = |_| std::net::TcpStream::connect(&gate.url["https://".len()..]).unwrap();
    let _silent = Vec::from_iter((0..100).map(connect));
    assert_ne!(Ran::of(&mut gate.world.command("curl", &["-sf", &gate.url.replace("https", "http")])).status, Some(0));
    gate.run("true").exits(0);
}

#[test]
fn one_authority_serves_every_name_that_the_gate_is_later_given() {
    needs_curl!();
    let mut gate = Gate::honest();
    let authority = gate.world.read("gate/ca.pem");
    gate.restart(&["--name", "Gate.Example", "--listen", "127.0.0.2:0"]);
    assert!(gate.url.starts_with("https://gate.example:"), "{}", gate.url);
    assert_eq!(curl(&gate, "/healthz", &["--connect-to", "::127.0.0.2:"]).0, 200);
    assert_eq!(gate.world.read("gate/ca.pem"), authority);
}
