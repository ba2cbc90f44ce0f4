//! TLS, the token, and gates that answer badly or not at all.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use serde_json::json;

use super::gate::{Gate, Identity, Request, Stream, blocked, execute, public_key, reply, sign};
use super::serving::needs_sandbox;
use crate::support::Ran;

fn answer_honestly(request: &Request, stream: &mut Stream) {
    reply(stream, 200, "", &sign(execute(request), 1).to_string());
}

#[test]
fn a_redirect_is_not_followed() {
    needs_sandbox!();
    let elsewhere = Gate::watched();
    for status in [301, 302, 303, 307, 308] {
        let location = format!("location: {}/api/arena\r\n", elsewhere.url);
        let gate = Gate::serving(move |request, stream| {
            reply(stream, status, &location, &sign(execute(request), 1).to_string());
        });
        assert!(blocked(gate.run("true"), "http", 75).contains("never followed"));
        assert_eq!(gate.requests().len(), 1);
    }
    assert_eq!(elsewhere.requests().len(), 0);
}

#[test]
fn a_gate_that_hangs_or_trickles_is_given_up_on_and_not_asked_again() {
    let hanging = Gate::serving(|_, stream| drop(stream.read(&mut [0])));
    let trickling = Gate::serving(|_, stream| {
        let _ = stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 100000\r\n\r\n");
        while stream.write_all(b" ").and_then(|()| stream.flush()).is_ok() {
            std::thread::sleep(Duration::from_millis(50));
        }
    });
    for gate in [hanging, trickling] {
        gate.configure("timeout 2s");
        let message = blocked(gate.run("true"), "http", 75);
        assert!(message.contains("timed out after 2 s") && message.contains("may have run"), "{message}");
        assert_eq!(gate.requests().len(), 1);
    }
}

#[test]
fn an_endless_answer_is_cut_off() {
    needs_sandbox!();
    let gate = Gate::serving(|request, stream| {
        let _ = write!(stream, "HTTP/1.1 200 OK\r\n\r\n{}", sign(execute(request), 1));
        while stream.write_all(&[b' '; 1 << 16]).is_ok() {}
    });
    assert!(blocked(gate.run("true"), "json", 74).contains("larger than 8 MiB"));
}

#[test]
fn an_answer_may_end_with_the_connection_but_not_early() {
    needs_sandbox!();
    let unframed = Gate::serving(|request, stream| {
        write!(stream, "HTTP/1.0 200 OK\r\n\r\n{}", sign(execute(request), 1)).unwrap();
    });
    unframed.run("true").exits(0);
    let cut = Gate::serving(|_, stream| write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n{{}}").unwrap());
    for gate in [cut, Gate::serving(|_, _| {})] {
        assert!(blocked(gate.run("true"), "http", 75).contains("may have run"));
        assert_eq!(gate.requests().len(), 1);
    }
}

#[test]
fn refusals_say_how_long_to_wait_and_whether_anything_ran() {
    for (status, headers, body, words, ran, retry_after) in [
        (429, "retry-after: 42\r\n", "{}", "retry after 42 seconds", Some(false), Some(42)),
        (429, "retry-after: Fri, 01 Jan 2027 12:00:00 GMT\r\n", "", "retry after Fri, 01", Some(false), None),
        (503, "", r#"{"error":"busy"}"#, "no free sandbox", Some(false), None),
        (422, "", r#"{"detail":"1 validation error"}"#, "1 validation error", Some(false), None),
        (503, "", "<html>", "HTTP 503", None, None),
        (500, "", "", "HTTP 500", None, None),
        (201, "", "{}", "HTTP 201", None, None),
    ] {
        let gate = Gate::serving(move |_, stream| reply(stream, status, headers, body));
        let result = gate.run("true");
        assert_eq!(json!([result.json()["ran"], result.json()["retry_after"]]), json!([ran, retry_after]), "{status}");
        assert!(blocked(result, "http", 75).contains(words), "{status}");
        assert_eq!(gate.requests().len(), 1);
    }
}

#[test]
fn a_gate_with_only_x25519_needs_no_second_hello() {
    let (sender, handshakes) = std::sync::mpsc::channel();
    let gate = Gate::serving(move |_, stream| {
        sender.send(stream.conn.handshake_kind()).unwrap();
        reply(stream, 200, "", r#"{"ok": true}"#);
    });
    gate.text(&["health"]).exits(0);
    assert_eq!(handshakes.recv().unwrap(), Some(rustls::HandshakeKind::Full));
}

#[test]
fn the_certificate_must_be_trusted() {
    needs_sandbox!();
    let gate = Gate::watched();
    let roots = gate.world.path("etc/roots.pem");
    fs::rename(gate.world.path("etc/ca.pem"), &roots).unwrap();
    let under_system_roots =
        || Ran::of(gate.command(&["--format", "json", "run", "true"]).env("SSL_CERT_FILE", &roots));
    assert!(blocked(under_system_roots(), "settings", 78).contains("ca.pem"));
    gate.world.write("etc/ca.pem", "not a certificate");
    assert!(blocked(under_system_roots(), "settings", 78).contains("no PEM certificate"));
    gate.world.write("etc/ca.pem", &Identity::issued().trusted);
    assert!(
        blocked(under_system_roots(), "http", 75).ends_with("Nothing ran."),
        "a ca-file replaces the system's roots"
    );
    assert_eq!(gate.requests().len(), 0);

    gate.world.write("etc/ca.pem", &format!("\u{feff}{}", gate.world.read("etc/roots.pem").replace('\n', "\r\n")));
    gate.run("true").exits(0);
    gate.declare(&format!("key \"{}\"", public_key(1)));
    under_system_roots().exits(0);
}

#[test]
fn a_self_signed_certificate_counts_if_it_is_trusted_current_and_for_this_host() {
    needs_sandbox!();
    let gate = |host, expiry_year| Gate::with_identity(Identity::self_signed(host, expiry_year), answer_honestly);
    let good = gate("127.0.0.1", 3000);
    good.run("true").exits(0);
    good.world.write("etc/ca.pem", &Identity::self_signed("127.0.0.1", 3000).trusted);
    for (gate, cause) in [(good, "UnknownIssuer"), (gate("127.0.0.1", 2000), "expired"), (gate("other", 3000), "name")]
    {
        let message = blocked(gate.run("true"), "http", 75);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn the_token_goes_into_the_header_and_nowhere_else() {
    needs_sandbox!();
    const TOKEN: &str = "t0ken-0f-this-test";
    let gate = Gate::serving(|request, stream| match request.body["code"].as_str() {
        Some(code) if code.ends_with("true") => answer_honestly(request, stream),
        _ => reply(stream, 401, "", &json!({"detail": request.head}).to_string()),
    });
    gate.configure("token-env \"GATE_TOKEN\"");
    let with_token = |token: &str, arguments: &[&str]| Ran::of(gate.command(arguments).env("GATE_TOKEN", token));
    assert!(blocked(gate.run("true"), "settings", 78).contains("GATE_TOKEN"));
    let everything = [
        with_token(TOKEN, &["run", "true"]).exits(0),
        with_token(TOKEN, &["run", "false"]).exits(75),
        with_token(TOKEN, &["health"]).exits(75),
        with_token(&format!("{TOKEN}\r\nx-injected: 1"), &["run", "true"]).exits(78),
        gate.world.guard(&["log", "--format", "json"]).exits(0),
    ];
    assert!(!format!("{everything:?}").contains(TOKEN), "{everything:#?}");
    Ran::of(&mut gate.world.command("grep", &["-r", TOKEN, "{W}"])).exits(1);

    gate.configure("token-file \"{W}/etc/token\"");
    gate.world.write("etc/token", &format!("\u{feff}{TOKEN}\r\n"));
    let set_mode = |mode| fs::set_permissions(gate.world.path("etc/token"), Permissions::from_mode(mode)).unwrap();
    set_mode(0o640);
    assert!(blocked(gate.run("true"), "settings", 78).contains("chmod 600"));
    set_mode(0o600);
    gate.run("true").exits(0);
    let header = format!("authorization: Bearer {TOKEN}\r\n");
    assert_eq!(gate.requests().iter().map(|request| request.head.contains(&header)).collect::<Vec<_>>(), [true; 4]);
}

#[test]
fn health_shows_the_pinned_key() {
    let gate = Gate::answering(|_| json!({"ok": true, "receipts": 7, "chain_head": "\u{1b}[2J"}));
    let shown = gate.text(&["health"]).exits(0).stdout;
    assert!(shown.starts_with("OK ") && shown.contains(&public_key(1)) && !shown.contains("[2J"), "{shown}");
    assert_eq!(gate.json(&["health"]).json()["receipts"], 7);
    assert!(gate.requests().iter().all(|request| request.head.starts_with("GET /healthz ")));
    let unwell = Gate::answering(|_| json!({"ok": "true"})).json(&["health"]).exits(75).json();
    assert_eq!(json!([unwell["ok"], unwell["keys"]]), json!([false, [public_key(1)]]));
}
