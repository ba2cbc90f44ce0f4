//! `airlock health`.

use lane_guard_airlock::{Blocked, Client};
use lane_guard_table::Gate;
use serde_json::json;

use crate::common::{Format, Outcome};
use crate::{output, terminal};

pub fn report(gate: Result<Gate, Blocked>, format: Format) -> anyhow::Result<Outcome> {
    let health = gate.as_ref().map_err(Blocked::clone).and_then(|gate| Client::new(gate)?.health());
    let (gate, fault) = (gate.as_ref().ok(), health.as_ref().err());
    let health = health.as_ref().ok();
    let message = fault.map_or("the gate answers", |fault| &fault.message);
    match format {
        Format::Json => output::print_json(&json!({
            "ok": fault.is_none(),
            "reason": fault.map_or("ok", |fault| fault.reason.code()),
            "message": message,
            "gate": gate.map(|gate| &gate.name),
            "url": gate.map(|gate| &gate.url),
            "keys": gate.map_or(&[][..], |gate| &gate.keys),
            "verify": gate.map(|gate| gate.verify),
            "receipts": health.and_then(|health| health.receipts),
            "chain_head": health.and_then(|health| health.chain_head.as_ref()),
        }))?,
        Format::Human => {
            let mut lines = vec![format!("{} {message}", if fault.is_none() { "OK" } else { "BLOCKED" })];
            if let Some(gate) = gate {
                lines.push(format!("gate        {} at {}", gate.name, gate.url));
                lines.extend(gate.keys.iter().map(|key| format!("pinned key  {key}")));
                lines.extend((!gate.verify).then(|| "verify      off".to_owned()));
            }
            if let Some(health) = health {
                lines.extend(health.receipts.map(|count| format!("receipts    {count}")));
                lines.extend(health.chain_head.as_ref().map(|head| format!("latest      {head}")));
            }
            output::print(&lines.iter().map(|line| terminal::line(line).into_owned() + "\n").collect::<String>())?;
        }
    }
    Ok(Outcome::Status(fault.map_or(0, |fault| fault.reason.exit_status())))
}
