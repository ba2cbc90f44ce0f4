//! The calls that would have systemd run a command, or write a file, outside the fence.
//!
//! A call is told by its object, since it can reach systemd under any of that one's names on the bus.

use super::message::Header;

/// systemd takes this for the unit of the process that connected, which is the supervisor.
pub const OWN_UNIT: &str = "/org/freedesktop/systemd1/unit/self";
/// The beginnings of the manager's methods that only ask, or that start nothing.
const HARMLESS: [&str; 12] = [
    "Get",
    "List",
    "Lookup",
    "Dump",
    "LoadUnit",
    "Introspect",
    "Ping",
    "Subscribe",
    "Unsubscribe",
    "Ref",
    "Unref",
    "ResetFailed",
];
/// The same for the properties of a scope. Those that are left out include the dependencies that start other units.
const HARMLESS_PROPERTIES: [&str; 22] = [
    "AddRef",
    "After",
    "Allowed",
    "Before",
    "BlockIO",
    "CPU",
    "CollectMode",
    "DefaultDependencies",
    "Delegate",
    "Description",
    "IO",
    "Kill",
    "ManagedOOM",
    "Memory",
    "OOMPolicy",
    "PID",
    "PartOf",
    "Runtime",
    "SendSIG",
    "Slice",
    "Tasks",
    "Timeout",
];

/// What to tell, if the message must not pass.
pub fn refusal(header: &Header) -> Option<String> {
    let Header { is_call, path, member, .. } = *header;
    let is_refused = if path.starts_with("/org/freedesktop/systemd1") {
        !HARMLESS.iter().any(|start| member.starts_with(start)) && new_scope(header).is_none()
    } else if path.starts_with("/org/freedesktop/machine1") {
        member.ends_with("Shell") || member.ends_with("Login") || member.starts_with("Copy")
    } else {
        // The bus passes this on to systemd, whichever object is named.
        member == "UpdateActivationEnvironment"
    };
    (is_call && is_refused).then(|| {
        format!(
            "lane-guard: the fence refused to ask systemd for `{}`, because systemd works outside the fence. Run the \
             program yourself, in the background with `setsid -f`, or under limits with `systemd-run --scope`. To \
             manage services, ask the owner to add `unfenced systemctl` to the policy.",
            member[..member.floor_char_boundary(255)].escape_debug()
        )
    })
}

/// The object of the scope that a call makes, if it does no more. A scope only groups processes that are running already.
pub fn new_scope(header: &Header) -> Option<String> {
    if (header.member, header.signature) != ("StartTransientUnit", "ssa(sv)a(sa(sv))") {
        return None;
    }
    let mut body = header.body.clone();
    let (name, mode) = (body.string()?, body.string()?);
    body.each_structure(|property| {
        let name = property.string()?;
        HARMLESS_PROPERTIES.iter().find(|start| name.starts_with(*start)).and(property.skip_variant())
    })?;
    let has_other_units = body.number()? != 0;
    let escaped = name.bytes().enumerate().map(|(index, byte)| match byte {
        b'0'..=b'9' if index > 0 => char::from(byte).into(),
        _ if byte.is_ascii_alphabetic() => char::from(byte).into(),
        _ => format!("_{byte:02x}"),
    });
    let is_plain = name.ends_with(".scope") && matches!(mode, "fail" | "replace") && !has_other_units;
    is_plain.then(|| OWN_UNIT.replace("self", &escaped.collect::<String>()))
}
