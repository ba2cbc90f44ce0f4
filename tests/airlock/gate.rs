//! A world whose policy points at a gate: the real one, or a stand-in behind real TLS that answers as a test says.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use ed25519_dalek::pkcs8::EncodePrivateKey;
use ed25519_dalek::{Signer, SigningKey};
use lane_guard_airlock::digest;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::serving::Serving;
use crate::support::{Ran, World};

pub const AIRLOCK: &str = env!("CARGO_BIN_EXE_airlock");

#[derive(Clone, Debug)]
pub struct Request {
    /// The request line and headers, with header names in lower case.
    pub head: String,
    pub body: Value,
}

pub type Stream = StreamOwned<ServerConnection, TcpStream>;

/// A server's certificate, and the PEM that a client must trust.
pub struct Identity {
    pub config: Arc<ServerConfig>,
    pub trusted: String,
}

impl Identity {
    pub fn issued() -> Identity {
        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, "test authority");
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &issuer).unwrap();
        Identity::new(&certificate, &key, issuer.pem())
    }

    /// As `openssl req -x509` makes it: its own authority.
    pub fn self_signed(host: &str, expiry_year: i32) -> Identity {
        let mut parameters = CertificateParams::new([host.to_owned()]).unwrap();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.not_after = rcgen::date_time_ymd(expiry_year, 1, 1);
        let key = KeyPair::generate().unwrap();
        let certificate = parameters.self_signed(&key).unwrap();
        Identity::new(&certificate, &key, certificate.pem())
    }

    fn new(certificate: &rcgen::Certificate, key: &KeyPair, trusted: String) -> Identity {
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        #[expect(deprecated, reason = "like many servers, it has no post-quantum key exchange")]
        let mut provider = rustls::crypto::ring::default_provider();
        provider.kx_groups = vec![rustls::crypto::ring::kx_group::X25519];
        let versions = ServerConfig::builder_with_provider(provider.into());
        let anonymous = versions.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = anonymous.with_single_cert(vec![certificate.der().clone()], key);
        Identity { config: config.unwrap().into(), trusted }
    }
}

pub struct Gate {
    pub world: World,
    pub url: String,
    /// `None` for a stand-in.
    pub serving: Option<Serving>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Gate {
    pub fn honest() -> Gate {
        Gate::real(&[])
    }

    /// `airlock serve` with these options, signing with key 1.
    pub fn real(options: &[&str]) -> Gate {
        let mut gate = Gate { world: World::empty(), url: String::new(), serving: None, requests: Arc::default() };
        let key = SigningKey::from_bytes(&[1; 32]).to_pkcs8_pem(Default::default()).unwrap();
        gate.world.make_directory("gate");
        lane_guard_disk::replace(&gate.world.path("gate/signing.key"), key.as_bytes(), 0o600).unwrap();
        gate.restart(options);
        gate
    }

    pub fn restart(&mut self, options: &[&str]) {
        self.serving = None;
        self.adopt(Serving::start(&self.world, options));
    }

    pub fn adopt(&mut self, serving: Serving) {
        (self.url, self.serving) = (serving.url.clone(), Some(serving));
        self.configure("");
    }

    /// Passes each job on to the real gate, and keeps the requests.
    pub fn watched() -> Gate {
        Gate::answering(|request| sign(execute(request), 1))
    }

    pub fn answering(mut answer: impl FnMut(&Request) -> Value + Send + 'static) -> Gate {
        Gate::serving(move |request, stream| reply(stream, 200, "", &answer(request).to_string()))
    }

    pub fn serving(serve: impl FnMut(&Request, &mut Stream) + Send + 'static) -> Gate {
        Gate::with_identity(Identity::issued(), serve)
    }

    /// The policy pins key 1 and trusts `identity`.
    pub fn with_identity(identity: Identity, mut serve: impl FnMut(&Request, &mut Stream) + Send + 'static) -> Gate {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let gate = Gate { world: World::empty(), url, serving: None, requests: Arc::default() };
        gate.world.write("etc/ca.pem", &identity.trusted);
        gate.configure("");
        let requests = Arc::clone(&gate.requests);
        std::thread::spawn(move || {
            for socket in listener.incoming() {
                let connection = ServerConnection::new(Arc::clone(&identity.config)).unwrap();
                let mut stream = StreamOwned::new(connection, socket.unwrap());
                if let Some(request) = read_request(&mut stream) {
                    requests.lock().unwrap().push(request.clone());
                    serve(&request, &mut stream);
                }
            }
        });
        gate
    }

    /// Adds settings to the gate's block.
    pub fn configure(&self, settings: &str) {
        if self.serving.is_some() {
            let block = self.world.read("gate/gate.lg").replace("\n}", &format!("\n{settings}\n}}"));
            return self.world.compile("std off", &format!("lane prod \"{{W}}/prod\"\n{block}"));
        }
        self.declare(&format!("key \"{}\"\nca-file \"{{W}}/etc/ca.pem\"\n{settings}", public_key(1)));
    }

    /// Compiles a policy whose gate has this server's URL and no other settings than these.
    pub fn declare(&self, settings: &str) {
        let policy = format!("lane prod \"{{W}}/prod\"\ngate sandbox {{\nurl \"{}\"\n{settings}\n}}\n", self.url);
        self.world.compile("std off", &policy);
    }

    pub fn requests(&self) -> Vec<Request> {
        assert!(self.serving.is_none(), "only a stand-in keeps requests");
        self.requests.lock().unwrap().clone()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.world.command(AIRLOCK, &[&["--table", "{W}/etc/policy.lgt"], arguments].concat())
    }

    pub fn text(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    pub fn json(&self, arguments: &[&str]) -> Ran {
        self.text(&[&["--format", "json"], arguments].concat())
    }

    pub fn run(&self, command: &str) -> Ran {
        self.json(&["run", "--", command])
    }
}

fn read_request(stream: &mut Stream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        reader.read_line(&mut head).ok().filter(|&length| length > 0)?;
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    Some(Request { head, body: serde_json::from_slice(&body).unwrap_or_default() })
}

/// Each line of `headers` ends with CRLF. A client that has left is no failure of the gate.
pub fn reply(stream: &mut Stream, status: u64, headers: &str, body: &str) {
    let _ = write!(stream, "HTTP/1.1 {status} X\r\n{headers}content-length: {}\r\n\r\n{body}", body.len());
    let _ = stream.flush();
}

pub fn public_key(key: u8) -> String {
    hex::encode(SigningKey::from_bytes(&[key; 32]).verifying_key())
}

/// The real gate's answer, with its receipt unsigned.
#[cfg(target_os = "linux")]
pub fn execute(request: &Request) -> Value {
    let world = World::empty();
    let directory = lane_guard_gate::Directory::open(&world.path("gate")).unwrap();
    let gate = lane_guard_gate::Gate::open(directory, Default::default()).unwrap();
    let submission = lane_guard_gate::parse_submission(request.body.to_string().as_bytes()).unwrap();
    let mut answer = gate.run(&submission, Result::unwrap);
    answer["receipt"].as_object_mut().unwrap().retain(|name, _| name != "hash" && name != "sig_ed25519");
    answer
}

#[cfg(not(target_os = "linux"))]
pub fn execute(_: &Request) -> Value {
    unreachable!("a test that needs a sandbox is skipped here")
}

/// An answer whose receipt is not yet signed, and denies the command.
pub fn deny(request: &Request, reason: &str) -> Value {
    let decision = json!({"action_id": "a", "verdict": "deny", "rules_fired": ["R-BIN-CURL"], "reason": reason});
    json!({
        "action": {"id": "a", "lang": request.body["lang"], "code": request.body["code"]},
        "verdict": "deny",
        "status": "blocked",
        "receipt": {"schema_v": 1, "receipt_v": 1, "task_id": "arena", "action_id": "a", "decision": decision, "execution": null},
    })
}

pub fn sign(mut answer: Value, key: u8) -> Value {
    let signed = serde_json_canonicalizer::to_vec(&answer["receipt"]).unwrap();
    answer["receipt_id"] = digest(&signed).into();
    answer["receipt"]["hash"] = digest(&signed).into();
    answer["receipt"]["sig_ed25519"] = hex::encode(SigningKey::from_bytes(&[key; 32]).sign(&signed).to_bytes()).into();
    answer
}

/// Checks all that every BLOCKED answer must hold, and gives its message.
#[track_caller]
pub fn blocked(ran: Ran, reason: &str, status: i32) -> String {
    let answer = ran.exits(status).json();
    let seen = ["status", "reason", "exit_code", "stdout", "stderr"].map(|name| answer[name].clone());
    assert_eq!(json!(seen), json!(["BLOCKED", reason, status, "", ""]), "{answer}");
    assert!(answer.get("receipt_id").is_some(), "{answer}");
    answer["message"].as_str().unwrap().to_owned()
}
