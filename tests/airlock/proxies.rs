//! Proxies, held against real curl. `0.0.0.0` leads to this machine, but is not exempt as loopback is.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustls::{ServerConnection, StreamOwned};
use serde_json::json;

use super::gate::{Gate, Identity, blocked, reply};
use crate::support::Ran;

/// An HTTP and SOCKS proxy that takes every connection to one gate, and notes what it was asked for.
struct Proxy {
    address: String,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    fn before(gate: &Gate, identity: Option<&Identity>) -> Proxy {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Proxy { address: listener.local_addr().unwrap().to_string(), asked: Arc::default() };
        let (asked, config) = (Arc::clone(&proxy.asked), identity.map(|identity| Arc::clone(&identity.config)));
        let target = format!("127.0.0.1:{}", gate.url.rsplit(':').next().unwrap());
        std::thread::spawn(move || {
            for socket in listener.incoming().map(Result::unwrap) {
                let control = socket.try_clone().unwrap();
                let _ = match &config {
                    Some(config) => {
                        let stream = StreamOwned::new(ServerConnection::new(Arc::clone(config)).unwrap(), socket);
                        tunnel(stream, &control, &target, &asked)
                    }
                    None => tunnel(socket, &control, &target, &asked),
                };
            }
        });
        proxy
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.asked.lock().unwrap())
    }
}

fn tunnel(
    client: impl Read + Write,
    control: &TcpStream,
    gate: &str,
    asked: &Mutex<Vec<String>>,
) -> std::io::Result<()> {
    let mut client = BufReader::new(client);
    let (request, answer) = handshake(&mut client)?;
    asked.lock().unwrap().push(request);
    let (mut client, mut server, mut buffer) = (client.into_inner(), TcpStream::connect(gate)?, [0; 1 << 16]);
    client.write_all(answer)?;
    // One thread takes turns, since a TLS stream cannot be split.
    [control, &server].into_iter().try_for_each(|socket| socket.set_read_timeout(Some(Duration::from_millis(2))))?;
    let mut pass = |from: &mut dyn Read, to: &mut dyn Write| match from.read(&mut buffer) {
        Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => Ok(true),
        read => read.and_then(|length| to.write_all(&buffer[..length]).map(|()| length > 0)),
    };
    while pass(&mut client, &mut server)? && pass(&mut server, &mut client)? {}
    Ok(())
}

/// The protocol, the host and any credentials; and the answer that grants the request.
fn handshake<S: Read + Write>(client: &mut BufReader<S>) -> std::io::Result<(String, &'static [u8])> {
    let bytes = |client: &mut BufReader<S>, length: usize| {
        let mut bytes = vec![0; length];
        client.read_exact(&mut bytes).map(|()| bytes)
    };
    let counted = |client: &mut BufReader<S>| bytes(client, 1).and_then(|length| bytes(client, length[0].into()));
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    match bytes(client, 1)?[0] {
        4 => {
            let (address, mut names) = (bytes(client, 7)?.split_off(3), client.split(0).skip(1));
            let host = if address == [0, 0, 0, 1] { text(names.next().unwrap()?) } else { format!("{address:?}") };
            Ok((format!("socks4 {host}"), &[0, 90, 0, 0, 0, 0, 0, 0]))
        }
        5 => {
            let (has_password, mut credentials) = (counted(client)?.contains(&2), String::new());
            client.get_mut().write_all(&[5, if has_password { 2 } else { 0 }])?;
            if has_password {
                bytes(client, 1)?;
                credentials = format!(" {}:{}", text(counted(client)?), text(counted(client)?));
                client.get_mut().write_all(&[1, 0])?;
            }
            let host =
                if bytes(client, 4)?[3] == 3 { text(counted(client)?) } else { format!("{:?}", bytes(client, 4)?) };
            Ok((format!("socks5 {host}{credentials}"), &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]))
        }
        _ => {
            let lines = client.lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
            let head = lines.collect::<Result<Vec<_>, _>>()?;
            let secrets = head.iter().filter(|line| line.to_lowercase().contains("authorization:"));
            let host = head[0].split([' ', ':']).nth(1).unwrap();
            Ok((secrets.fold(format!("http {host}"), |all, line| all + " " + line), b"HTTP/1.1 200 OK\r\n\r\n"))
        }
    }
}

fn gate_at(host: &str) -> Gate {
    let mut gate = Gate::with_identity(Identity::self_signed(host, 3000), |_, stream| {
        reply(stream, 200, "", &json!({"ok": true}).to_string());
    });
    gate.url = gate.url.replace("127.0.0.1", host);
    gate.configure("token-env \"TOKEN\"");
    gate
}

/// `variables` are `NAME=value`, with `; ` between them.
fn health(gate: &Gate, variables: &str) -> Ran {
    let variables = variables.split("; ").filter_map(|variable| variable.split_once('='));
    Ran::of(gate.command(&["--format", "json", "health"]).env("TOKEN", "t0ken").envs(variables))
}

/// In each case `A` and `B` stand for two proxies. The client must ask them what curl asks them, which is `expected`.
fn assert_as_curl(host: &str, cases: &[(&str, &str)]) {
    let gate = gate_at(host);
    let identity = Identity::self_signed("127.0.0.1", 3000);
    gate.world.write("etc/proxy.pem", &identity.trusted);
    let proxies =
        [("A", None), ("B", None), ("TLS", Some(&identity))].map(|(name, it)| (name, Proxy::before(&gate, it)));
    let asked = || {
        let requests =
            proxies.iter().flat_map(|(name, it)| it.take().into_iter().map(move |it| format!("{name} {it}")));
        requests.collect::<String>()
    };
    for (case, expected) in cases {
        let variables =
            proxies.iter().fold(case.to_string(), |text, (name, it)| text.replace(&format!("<{name}>"), &it.address));
        health(&gate, &gate.world.expand(&format!("{variables}; SSL_CERT_FILE={{W}}/etc/proxy.pem"))).exits(0);
        assert_eq!(asked(), *expected, "{case}");
        let trust = ["-qsS", "--cacert", "{W}/etc/ca.pem", "--proxy-cacert", "{W}/etc/proxy.pem", &gate.url];
        let mut curl = gate.world.command("curl", &trust);
        Ran::of(curl.envs(variables.split("; ").filter_map(|variable| variable.split_once('=')))).exits(0);
        assert_eq!(asked(), *expected, "curl, with {case}");
    }
}

#[test]
fn the_proxy_is_chosen_as_curl_chooses_it() {
    let (first, direct) = ("A http 0.0.0.0", "");
    let cases = [
        ("https_proxy=http://<A>; HTTPS_PROXY=http://<B>", first),
        ("HTTPS_PROXY=<A>; all_proxy=http://<B>", first),
        ("HTTPS_PROXY=HTTP://<A>/; ALL_PROXY=socks5://<B>", first),
        ("https_proxy=; HTTPS_PROXY=; all_proxy=<A>; ALL_PROXY=<B>", first),
        ("ALL_PROXY=<A>; http_proxy=<B>", first),
        ("HTTP_PROXY=<A>; http_proxy=<B>", direct),
        ("HTTPS_PROXY=https://<TLS>", "TLS http 0.0.0.0"),
        ("HTTPS_PROXY=ada:p%40ss@<A>", "A http 0.0.0.0 Proxy-Authorization: Basic YWRhOnBAc3M="),
        ("ALL_PROXY=socks4://<A>", "A socks4 [0, 0, 0, 0]"),
        ("ALL_PROXY=socks://<A>", "A socks4 [0, 0, 0, 0]"),
        ("ALL_PROXY=socks5://ada:p%40ss@<A>", "A socks5 [0, 0, 0, 0] ada:p@ss"),
        ("HTTPS_PROXY=<A>; NO_PROXY=*", direct),
        ("HTTPS_PROXY=<A>; NO_PROXY=a,*", first),
        ("HTTPS_PROXY=<A>; NO_PROXY=a, 0.0.0.0", direct),
        ("HTTPS_PROXY=<A>; NO_PROXY=0.0.0.9/24", direct),
        ("HTTPS_PROXY=<A>; NO_PROXY=0.0.1.0/24,0.0.0.1,.0.0,0.0.0.0/33,::/8", first),
        ("HTTPS_PROXY=<A>; no_proxy=a; NO_PROXY=*", first),
        ("HTTPS_PROXY=<A>; no_proxy=; NO_PROXY=*", direct),
        ("HTTPS_PROXY=ftp://<A>; NO_PROXY=*", direct),
    ];
    assert_as_curl("0.0.0.0", &cases);
}

#[test]
fn a_name_is_left_for_the_proxy_to_resolve() {
    let cases = [
        ("ALL_PROXY=socks4a://<A>", "A socks4 gate.in.localhost"),
        ("ALL_PROXY=socks5h://<A>", "A socks5 gate.in.localhost"),
        ("HTTPS_PROXY=<A>; NO_PROXY=n.localhost,gate,*.localhost,a.gate.in.localhost", "A http gate.in.localhost"),
        ("HTTPS_PROXY=https://<TLS>", "TLS http gate.in.localhost"),
    ];
    assert_as_curl("gate.in.localhost", &cases);
}

#[test]
fn loopback_is_never_proxied() {
    let gate = gate_at("127.0.0.1");
    let proxy = Proxy::before(&gate, None);
    health(&gate, &format!("HTTPS_PROXY={}", proxy.address)).exits(0);
    assert_eq!(proxy.take().len(), 0);
}

#[test]
fn an_unusable_proxy_is_an_error_that_shows_no_secret() {
    let gate = gate_at("0.0.0.0");
    let (plain, untrusted) = (Proxy::before(&gate, None), Proxy::before(&gate, Some(&Identity::issued())));
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for (url, reason, status) in [
        (format!("ftp://ada:s3cret@{}", plain.address), "settings", 78),
        (format!("http://127.0.0.1:1/s3cret@{}", plain.address), "settings", 78),
        ("http://ada:s3cret@127.0.0.1:70000".into(), "settings", 78),
        ("http://ada:s3cret".into(), "settings", 78),
        ("http://".into(), "settings", 78),
        (format!("http://ada:s3cret@{closed}"), "http", 75),
        (format!("socks5h://ada:s3cret@{closed}"), "http", 75),
        (format!("https://ada:s3cret@{}", untrusted.address), "http", 75),
    ] {
        let mut command = gate.command(&["--format", "json", "run", "true"]);
        command.env("TOKEN", "t").env("SSL_CERT_FILE", gate.world.path("etc/ca.pem"));
        let message =
            blocked(Ran::of(command.env("HTTPS_PROXY", &url).env("ALL_PROXY", &plain.address)), reason, status);
        assert!(message.contains("HTTPS_PROXY") && message.ends_with("Nothing ran."), "{message}");
        assert!(!message.contains("s3cret"), "{message}");
    }
    assert_eq!((gate.requests().len(), plain.take().len(), untrusted.take().len()), (0, 0, 0));
}
