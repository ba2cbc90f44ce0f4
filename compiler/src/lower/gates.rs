//! Airlock gates.

use std::net::Ipv6Addr;

use ed25519_dalek::VerifyingKey;
use lane_guard_grammar::{Text, tree};
use lane_guard_table::{Gate, GateLanguage};

use super::Lowering;
use crate::{Code, Finding};

const DEFAULT_TIMEOUT_SECONDS: u64 = 60;

impl Lowering<'_> {
    pub(super) fn add_gates(&mut self, gates: &[tree::Gate]) {
        self.check_names("gate", gates.iter().map(|gate| &gate.name));
        let is_all_read = !self.findings.iter().any(|finding| finding.code == Code::Syntax);
        for written in gates {
            let gate = self.gate(written);
            let given = |key: &str| written.properties.iter().find(|property| &*property.key == key);
            let mut require = |key: &str, help: &str| {
                if is_all_read && given(key).is_none() {
                    self.bad_gate(&written.name, format!("gate `{}` has no `{key}`", gate.name), help);
                }
            };
            require("url", "add a line such as: url \"https://airlock.example.com\"");
            if gate.verify {
                require("key", "add the gate's Ed25519 public key, which its operator can give you: key \"…\"");
            }
            if let (Some(variable), Some(file)) = (given("token-env"), given("token-file")) {
                self.findings.push(
                    Finding::new(Code::BadGate, file.key.span, format!("gate `{}` has two tokens", gate.name))
                        .label("one from a file")
                        .related(variable.key.span, "one from the environment")
                        .help("keep one of them"),
                );
            }
            self.policy.gates.push(gate);
        }
    }

    fn gate(&mut self, written: &tree::Gate) -> Gate {
        let mut gate = Gate {
            name: written.name.to_string(),
            url: String::new(),
            keys: Vec::new(),
            verify: true,
            language: GateLanguage::Bash,
            timeout_seconds: DEFAULT_TIMEOUT_SECONDS,
            token_env: None,
            token_file: None,
            ca_file: None,
            tag: true,
            line: self.source.source_line(written.name.span),
        };
        self.refuse_repeats(&written.properties, Code::BadGate);
        for tree::Property { key, values } in &written.properties {
            let value = &values[0];
            match &**key {
                "url" => match origin(value) {
                    Ok(url) => gate.url = url,
                    Err(cause) => self.bad_gate(
                        value,
                        format!("this is not an https origin: {cause}"),
                        "write https://HOST or https://HOST:PORT, and nothing more",
                    ),
                },
                "key" => gate.keys.extend(values.iter().filter_map(|key| self.key(key))),
                "verify" => gate.verify = self.switch(value, Code::BadGate),
                "tag" => gate.tag = self.switch(value, Code::BadGate),
                "language" => {
                    let choices = [("bash", GateLanguage::Bash), ("python", GateLanguage::Python)];
                    gate.language = self.choice(value, &choices, Code::BadGate);
                }
                "timeout" => self.set_duration(&mut gate.timeout_seconds, value, Code::BadGate),
                "token-env" if is_variable_name(value) => gate.token_env = Some(value.to_string()),
                "token-env" => self.bad_gate(
                    key,
                    "`token-env` takes the name of an environment variable".into(),
                    "write a name such as \"AIRLOCK_TOKEN\", with no `$`, and never the token itself",
                ),
                "token-file" => gate.token_file = self.plain_path(value),
                _ => gate.ca_file = self.plain_path(value),
            }
        }
        gate
    }

    fn key(&mut self, text: &Text) -> Option<String> {
        let mut bytes = [0; 32];
        let fault = match hex::decode_to_slice(text.trim(), &mut bytes).map(|()| VerifyingKey::from_bytes(&bytes)) {
            Err(_) => "this key is not 64 hexadecimal digits",
            Ok(Err(_)) => "this is not an Ed25519 public key",
            Ok(Ok(key)) if key.is_weak() => "this key is weak: anyone can forge its signatures",
            // No secret key has such a public key, so it is a mistake or a placeholder.
            Ok(Ok(key)) if !key.to_edwards().is_torsion_free() || key.to_edwards().compress().0 != bytes => {
                "this is not an Ed25519 public key"
            }
            Ok(Ok(_)) => return Some(hex::encode(bytes)),
        };
        self.bad_gate(text, fault.into(), "copy the whole public key from the gate's operator");
        None
    }

    fn bad_gate(&mut self, at: &Text, message: String, help: &str) {
        self.findings.push(Finding::new(Code::BadGate, at.span, message).help(help));
    }
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The origin in lower case, without a trailing slash.
fn origin(url: &str) -> Result<String, &'static str> {
    let url = url.trim().to_ascii_lowercase();
    let authority = url.strip_prefix("https://").ok_or("it does not start with https://")?.trim_end_matches('/');
    if authority.contains(['/', '?', '#']) {
        return Err("it has a path, query or fragment");
    }
    if authority.contains('@') {
        return Err("it has a user name");
    }
    let (host, port) =
        authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((authority, "443"));
    if port.starts_with('+') || !port.parse::<u16>().is_ok_and(|port| port > 0) {
        return Err("its port is not a number from 1 to 65535");
    }
    let is_label =
        |label: &str| !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b));
    let is_host = match host.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => host.strip_suffix('.').unwrap_or(host).split('.').all(is_label),
    };
    if is_host { Ok(format!("https://{authority}")) } else { Err("its host is not a name or an address") }
}
