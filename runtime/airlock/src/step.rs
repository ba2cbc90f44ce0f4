//! From a gate's answer to a result. The order of the checks decides which reason is reported.

use serde_json::Value;

use crate::blocked::excerpt;
use crate::output::artifacts;
use crate::receipt::{SANDBOX_FAILED, require_allow};
use crate::wire::TAG_ARTIFACT;
use crate::{Blocked, Finished, Keys, Object, Reason, Receipt, ReceiptId, Request, digest, parse_object};

#[derive(Debug)]
pub struct Judgement {
    /// Present once it is known to belong to this answer, denials included.
    pub receipt: Option<Receipt>,
    pub result: Result<Finished, Blocked>,
}

impl From<Blocked> for Judgement {
    fn from(blocked: Blocked) -> Self {
        Judgement { receipt: None, result: Err(blocked) }
    }
}

/// Judges the body of a 200 answer. Without `keys` verification is off, and the gate is taken at its word.
/// `fetch` gets a receipt that the answer only names.
pub fn judge(
    request: &Request,
    body: &[u8],
    keys: Option<&Keys>,
    fetch: impl FnOnce(&ReceiptId) -> Result<Object, Blocked>,
) -> Judgement {
    let step = match parse_object(body) {
        Ok(step) => Value::Object(step),
        Err(blocked) => return blocked.into(),
    };
    let Some(keys) = keys else {
        let receipt = step["receipt"].as_object().and_then(|members| Receipt::check(members.clone(), None).ok());
        return Judgement { receipt, result: believe(&step, request) };
    };
    match find_receipt(&step, fetch).and_then(|members| bind(members, keys, &step, Some(request))) {
        Err(blocked) => blocked.into(),
        Ok(receipt) => {
            let result = verify_run(&receipt, &step, Some(request));
            let is_foreign = matches!(result, Err(Blocked { reason: Reason::Tag | Reason::Mismatch, .. }));
            Judgement { receipt: (!is_foreign).then_some(receipt), result }
        }
    }
}

/// Checks a receipt that was saved alone, or inside the object that it came in.
/// If that is a gate's answer, nothing in it may contradict the receipt.
pub fn judge_saved(saved: Object, keys: &Keys) -> Result<Receipt, Blocked> {
    let wrapped = saved.get("receipt").and_then(Value::as_object).filter(|_| !saved.contains_key("sig_ed25519"));
    let Some(members) = wrapped.cloned() else { return Receipt::check(saved, Some(keys)) };
    let step = Value::Object(saved);
    let receipt = bind(members, keys, &step, None)?;
    if !step["execution"].is_null() {
        verify_run(&receipt, &step, None)?;
    }
    Ok(receipt)
}

fn find_receipt(step: &Value, fetch: impl FnOnce(&ReceiptId) -> Result<Object, Blocked>) -> Result<Object, Blocked> {
    if let Some(members) = step["receipt"].as_object() {
        return Ok(members.clone());
    }
    let id =
        ReceiptId::of(&step["receipt_id"]).ok_or_else(|| Reason::NoReceipt.because("the answer has no receipt"))?;
    fetch(&id).map_err(|blocked| Blocked {
        retry_after: blocked.retry_after,
        ..Reason::NoReceipt.because(format!("the answer's receipt could not be fetched: {}", blocked.message))
    })
}

/// The receipt, if it is authentic and the answer around it agrees with it and with what was sent.
fn bind(members: Object, keys: &Keys, step: &Value, request: Option<&Request>) -> Result<Receipt, Blocked> {
    let receipt = Receipt::check(members, Some(keys))?;
    let agrees =
        |claim: &Value, truth: &Value, message| Reason::Mismatch.unless(claim.is_null() || claim == truth, message);
    let action = &step["action"];
    agrees(&step["receipt_id"], &receipt.as_json()["hash"], "the answer names another receipt than it carries")?;
    agrees(&step["verdict"], receipt.verdict(), "the answer's verdict is not the signed one")?;
    agrees(&action["id"], receipt.action_id(), "the receipt belongs to another run")?;
    if let Some(request) = request {
        agrees(&action["lang"], &request.language.into(), "the answer is for another language than was sent")?;
        agrees(&action["code"], &request.code.as_str().into(), "the answer is for another command than was sent")?;
    }
    Ok(receipt)
}

fn verify_run(receipt: &Receipt, step: &Value, request: Option<&Request>) -> Result<Finished, Blocked> {
    receipt.require_allow()?;
    let signed = receipt.execution();
    if signed.is_null() {
        return Err(sandbox_failure(step));
    }
    Reason::Mismatch.unless(step["status"] == "executed", "the receipt records a run, and the answer does not")?;
    let mut finished = Finished::claimed(&step["execution"])?;
    Reason::Mismatch.unless(receipt.exit_code() == Some(finished.exit_code), "the exit code is not the signed one")?;
    receipt.require_complete_run()?;
    if let Some(request) = request {
        check_tag(request, signed, finished.exit_code)?;
    }
    finished.check_streams(signed)?;
    if request.is_some_and(|request| request.long) {
        finished.add_long_output(&step["execution"], Some(signed))?;
    }
    Ok(finished)
}

fn check_tag(request: &Request, signed: &Value, exit_code: i64) -> Result<(), Blocked> {
    let Some(tag) = &request.tag else { return Ok(()) };
    let expected = digest(format!("{tag}\n"));
    if artifacts(signed, TAG_ARTIFACT).any(|artifact| artifact["sha256"] == expected) {
        return Ok(());
    }
    let mut message = String::from("the receipt lacks this run's tag, so it may be the replayed answer to another");
    // Python compiles the whole script before it runs the line that writes the tag.
    if request.language == "python" && exit_code != 0 && artifacts(signed, TAG_ARTIFACT).next().is_none() {
        message += " (a Python syntax error looks the same)";
    } else if artifacts(signed, TAG_ARTIFACT).next().is_none() {
        message += " (it looks the same if the job removes /work/out)";
    }
    Err(Reason::Tag.because(message))
}

fn believe(step: &Value, request: &Request) -> Result<Finished, Blocked> {
    require_allow(step)?;
    if step["status"] != "executed" {
        return Err(sandbox_failure(step));
    }
    let mut finished = Finished::claimed(&step["execution"])?;
    if request.long {
        finished.add_long_output(&step["execution"], None)?;
    }
    Ok(finished)
}

fn sandbox_failure(step: &Value) -> Blocked {
    let cause = step["error"].as_str().map(|error| format!(" ({})", excerpt(error))).unwrap_or_default();
    Reason::NotExecuted.because(format!("{SANDBOX_FAILED}{cause}"))
}
