//! What a gate's settings in the policy mean for a call to it.

use lane_guard_table::Gate;

use crate::{Blocked, Client, Job, Judgement, Keys, Reason, Receipt, ReceiptId, fresh_nonce};

/// The gate of that name, or else the only one.
pub fn choose_gate(mut gates: Vec<Gate>, name: Option<&str>) -> Result<Gate, Blocked> {
    let chosen = match name {
        Some(name) => gates.iter().position(|gate| gate.name == name),
        None => (gates.len() == 1).then_some(0),
    };
    if let Some(index) = chosen {
        return Ok(gates.swap_remove(index));
    }
    let names = gates.iter().map(|gate| gate.name.as_str()).collect::<Vec<_>>().join(", ");
    Err(Reason::Settings.because(match name {
        _ if gates.is_empty() => "the policy declares no gate".to_owned(),
        Some(name) => format!("the policy has no gate `{name}`; it has {names}"),
        None => format!("the policy has several gates: choose among {names} with --gate"),
    }))
}

impl Keys {
    /// Whoever asks about a receipt wants it checked, so a pinned key is used even under `verify off`.
    pub(crate) fn if_pinned(gate: &Gate) -> Result<Option<Keys>, Blocked> {
        (gate.verify || !gate.keys.is_empty()).then(|| Keys::parse(&gate.keys)).transpose()
    }
}

/// Sends a job, and judges the answer. An error means that nothing was sent.
pub fn run<'a>(gate: &Gate, code: &'a str, input: &'a str, long: bool) -> Result<(Job<'a>, Judgement), Blocked> {
    let keys = gate.verify.then(|| Keys::parse(&gate.keys)).transpose()?;
    // A tag that nobody checks would only use up room.
    let nonce = (gate.tag && gate.verify).then(fresh_nonce).transpose()?;
    let job = Job { language: gate.language, code, input, nonce, long };
    let request = job.request()?;
    let judgement = Client::new(gate)?.run(&request, keys.as_ref());
    Ok((job, judgement))
}

pub fn fetch_receipt(gate: &Gate, id: &ReceiptId) -> Result<Receipt, Blocked> {
    let keys = Keys::if_pinned(gate)?;
    let receipt = Receipt::check(Client::new(gate)?.receipt(id)?, keys.as_ref())?;
    if receipt.id() != id {
        return Err(Reason::Mismatch.because(format!("the gate answered with another receipt, {}", receipt.id())));
    }
    Ok(receipt)
}
