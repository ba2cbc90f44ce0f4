//! A receipt's shape, hash and signature, and what it says.

use std::fmt;

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::Deserialize;
use serde_json::Value;

use crate::blocked::excerpt;
use crate::wire::{DENIED_PROGRAM_RULE, KilledBy, Statement, Verdict};
use crate::{Blocked, Object, Reason, digest};

/// The keys that the policy pins for a gate. There is at least one.
pub struct Keys(Vec<VerifyingKey>);

impl Keys {
    pub fn parse(keys: &[String]) -> Result<Keys, Blocked> {
        let parse = |key: &String| {
            let parsed = lowercase_hex(key).and_then(|bytes| VerifyingKey::from_bytes(&bytes).ok());
            parsed.ok_or_else(|| Reason::Settings.because(format!("`{key}` is not an Ed25519 public key")))
        };
        Reason::Settings.unless(!keys.is_empty(), "the gate has no `key` in the policy to verify receipts with")?;
        keys.iter().map(parse).collect::<Result<_, _>>().map(Keys)
    }
}

impl From<VerifyingKey> for Keys {
    fn from(key: VerifyingKey) -> Keys {
        Keys(vec![key])
    }
}

fn lowercase_hex<const N: usize>(text: &str) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    hex::decode_to_slice(text, &mut bytes).ok()?;
    (!text.bytes().any(|byte| byte.is_ascii_uppercase())).then_some(bytes)
}

/// A receipt's hash: 64 lowercase hex digits, and so safe in a URL or on a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct ReceiptId(String);

impl ReceiptId {
    pub fn parse(text: &str) -> Option<ReceiptId> {
        lowercase_hex::<32>(text).map(|_| ReceiptId(text.to_owned()))
    }

    pub(crate) fn of(value: &Value) -> Option<ReceiptId> {
        value.as_str().and_then(Self::parse)
    }
}

impl fmt::Display for ReceiptId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// A well-formed receipt whose hash is right.
#[derive(Clone, Debug)]
pub struct Receipt {
    id: ReceiptId,
    members: Value,
    is_authentic: bool,
}

impl Receipt {
    pub fn sign(statement: &Statement, key: &SigningKey) -> serde_json::Result<Receipt> {
        let mut members = serde_json::to_value(statement)?;
        let signed = serde_json_canonicalizer::to_vec(&members)?;
        let id = ReceiptId(digest(&signed));
        members["hash"] = id.0.clone().into();
        members["sig_ed25519"] = hex::encode(key.sign(&signed).to_bytes()).into();
        Ok(Receipt { id, members, is_authentic: true })
    }

    /// Without keys the signature is not looked at, and the receipt proves nothing.
    pub fn check(mut members: Object, keys: Option<&Keys>) -> Result<Receipt, Blocked> {
        let mut take = |name| members.remove(name).unwrap_or_default();
        let (hash, signature_text) = (take("hash"), take("sig_ed25519"));
        let mut members = Value::Object(members);
        check_shape(&members)?;
        let id = ReceiptId::of(&hash).ok_or_else(|| malformed("hash", "64 lowercase hex digits"))?;
        let signature = signature_text.as_str().and_then(lowercase_hex).map(|bytes| Signature::from_bytes(&bytes));
        let signature = signature.ok_or_else(|| malformed("sig_ed25519", "128 lowercase hex digits"))?;

        let signed =
            serde_json_canonicalizer::to_vec(&members).map_err(|error| Reason::Json.because(error.to_string()))?;
        Reason::Hash.unless(digest(&signed) == id.0, "the receipt was altered: its contents do not match its hash")?;
        if let Some(Keys(keys)) = keys {
            let is_signed = keys.iter().any(|key| key.verify_strict(&signed, &signature).is_ok());
            Reason::Signature.unless(is_signed, "the receipt is not signed by a key that the policy pins")?;
        }
        members["hash"] = hash;
        members["sig_ed25519"] = signature_text;

        let receipt = Receipt { id, members, is_authentic: keys.is_some() };
        let is_one_action = receipt.members["decision"]["action_id"] == *receipt.action_id();
        Reason::Mismatch.unless(is_one_action, "the receipt holds the decision on another action")?;
        let is_consistent = *receipt.verdict() == "allow" || receipt.execution().is_null();
        Reason::Mismatch.unless(is_consistent, "the receipt refuses the command, and yet records a run")?;
        Ok(receipt)
    }

    pub fn id(&self) -> &ReceiptId {
        &self.id
    }

    /// Whether a pinned key signed it.
    pub fn is_authentic(&self) -> bool {
        self.is_authentic
    }

    pub fn as_json(&self) -> &Value {
        &self.members
    }

    pub fn exit_code(&self) -> Option<i64> {
        self.execution()["exit_code"].as_i64()
    }

    /// When the job started, by the gate's clock.
    pub fn started(&self) -> Option<String> {
        self.execution()["started"].as_str().map(excerpt)
    }

    /// Fails, with the signed reason and rules, unless the verdict is `allow`.
    pub fn require_allow(&self) -> Result<(), Blocked> {
        require_allow(&self.members["decision"])
    }

    /// Fails unless the job was started and came to its own end.
    pub fn require_complete_run(&self) -> Result<(), Blocked> {
        let execution = self.execution();
        Reason::NotExecuted.unless(!execution.is_null(), SANDBOX_FAILED)?;
        let killed = |how: &str| Err(Reason::Killed.because(how));
        match Option::deserialize(&execution["killed_by"]) {
            Ok(None) if execution["report_invalid"] == true => killed("the sandbox died before the job ended"),
            Ok(None) => {
                let has_failed = elements(&execution["notes"]).any(|note| note == "bootstrap_error");
                Reason::NotExecuted.unless(!has_failed, "the sandbox could not start the job")
            }
            Ok(Some(KilledBy::Timeout)) => killed("the gate killed the job at its time limit"),
            Ok(Some(KilledBy::Oom)) => killed("the gate killed the job at its memory limit"),
            Ok(Some(KilledBy::Processes)) => killed("the gate killed the job at its limit on processes"),
            Err(_) => killed(&format!("the gate killed the job: {}", excerpt(&execution["killed_by"].to_string()))),
        }
    }

    pub(crate) fn action_id(&self) -> &Value {
        &self.members["action_id"]
    }

    pub(crate) fn verdict(&self) -> &Value {
        &self.members["decision"]["verdict"]
    }

    pub(crate) fn execution(&self) -> &Value {
        &self.members["execution"]
    }
}

pub(crate) const SANDBOX_FAILED: &str = "the gate allowed the command, but its sandbox failed";

/// `decision` is a receipt's, or an unsigned answer, which has the same members.
pub(crate) fn require_allow(decision: &Value) -> Result<(), Blocked> {
    let mut message = String::from(match verdict_of(decision) {
        Some(Verdict::Allow) => return Ok(()),
        Some(Verdict::RequireApproval) => "the gate wants approval for the command, and has no way to be given it",
        Some(Verdict::Deny) => "the gate denied the command",
        None => "the gate did not allow the command",
    });
    if let Some(reason) = decision["reason"].as_str().filter(|reason| !reason.is_empty()) {
        message += &format!(": {}", excerpt(reason));
    }
    let rules: Vec<&str> = elements(&decision["rules_fired"]).filter_map(Value::as_str).collect();
    if !rules.is_empty() {
        message += &format!(" ({})", excerpt(&rules.join(", ")));
    }
    Err(Blocked { ran: Some(rules.contains(&DENIED_PROGRAM_RULE)), ..Reason::Denied.because(message) })
}

fn verdict_of(decision: &Value) -> Option<Verdict> {
    Some(&decision["verdict"]).filter(|verdict| verdict.is_string()).and_then(|word| Verdict::deserialize(word).ok())
}

/// Nothing unless `list` is an array.
pub(crate) fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn malformed(member: &str, expected: &str) -> Blocked {
    Reason::Format.because(format!("the receipt is malformed: `{member}` must be {expected}"))
}

fn check_shape(receipt: &Value) -> Result<(), Blocked> {
    let require = |holds: bool, member, expected| if holds { Ok(()) } else { Err(malformed(member, expected)) };
    for name in ["schema_v", "receipt_v"] {
        require(receipt[name].as_i64() == Some(1), name, "the integer 1")?;
    }
    for name in ["task_id", "action_id"] {
        require(receipt[name].as_str().is_some_and(|id| !id.is_empty()), name, "a string that is not empty")?;
    }
    let previous = &receipt["prev_hash"];
    require(previous.is_null() || ReceiptId::of(previous).is_some(), "prev_hash", "64 lowercase hex digits or null")?;

    let decision = &receipt["decision"];
    require(verdict_of(decision).is_some(), "verdict", "allow, deny or require_approval")?;
    require(decision["reason"].is_null() || decision["reason"].is_string(), "reason", "a string or null")?;
    let are_strings = |rules: &Value| rules.is_array() && elements(rules).all(Value::is_string);
    require(decision.get("rules_fired").is_none_or(are_strings), "rules_fired", "a list of strings")?;

    let execution = &receipt["execution"];
    require(execution.is_null() || execution.is_object(), "execution", "an object or null")?;
    require(execution.is_null() || execution["exit_code"].is_i64(), "exit_code", "an integer")?;
    for name in ["report_invalid", "stdout_truncated", "stderr_truncated"] {
        require(execution.get(name).is_none_or(Value::is_boolean), name, "true or false")?;
    }
    Ok(())
}
