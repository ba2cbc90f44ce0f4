//! Brings the two sides of a `diff` to the same stage, so that only what was written differs.

use anyhow::{Context as _, bail};
use lane_guard_compiler::{Context, Diff, Findings, Source, Spans, check, diff, diff_of_tables, escape};
use lane_guard_compiler::{fit_signed, localise};
use lane_guard_table::Policy;

use super::input::Input;

const TOO_COMPLEX: &str = "the globs of these policies are too complex to compare";

/// The policies that have no meaning, and why.
type Faulty = Vec<(Source, Findings)>;

pub fn compare(sides: [Input; 2]) -> anyhow::Result<Result<Diff, Faulty>> {
    let has_table =
        |signed| sides.iter().any(|side| matches!(side, Input::Table { is_signed, .. } if *is_signed == signed));
    let (has_signed, has_compiled) = (has_table(true), has_table(false));
    let check_all = |context: &Context| {
        sides.each_ref().map(|side| if let Input::Text(source) = side { Some(check(source, context)) } else { None })
    };
    // Beside a signed table, a policy is read as signing it would read it, unless it cannot be signed.
    let portable = (has_signed && !has_compiled).then(|| check_all(&Context::Portable));
    let portable = portable.filter(|checked| checked.iter().flatten().all(|checked| checked.has_meaning()));
    let (is_portable, here) = (portable.is_some(), Context::here());
    let checked = portable.unwrap_or_else(|| check_all(&here));
    if !checked.iter().flatten().all(|checked| checked.has_meaning()) {
        let faulty = sides.into_iter().zip(checked).filter_map(|side| match side {
            (Input::Text(source), Some(mut checked)) if !checked.has_meaning() => {
                Some((source, checked.take_findings()))
            }
            _ => None,
        });
        return Ok(Err(faulty.collect()));
    }
    if let [Some(old), Some(new)] = &checked {
        return diff(old, new).context(TOO_COMPLEX).map(Ok);
    }

    let mut policies = Vec::new();
    for (side, checked) in sides.into_iter().zip(checked) {
        let (mut policy, is_compiled) = match side {
            Input::Table { policy, is_signed: true, .. } if !is_portable => (fitted(*policy, &here)?, false),
            Input::Table { policy, is_signed, .. } => (*policy, !is_signed),
            Input::Text(_) => (checked.map(|checked| checked.policy).unwrap_or_default(), false),
        };
        if is_portable {
            // Witnesses are easier to read with a real home.
            let home = lane_guard_disk::locations::home().and_then(|home| home.into_os_string().into_string().ok());
            let home = home.unwrap_or_else(|| "/home/user".into());
            policy.fit_home(&home, &escape(&home));
        } else if has_compiled && !is_compiled {
            localise(&mut policy, &Spans::default(), Vec::new())?;
        }
        policies.push(policy);
    }
    diff_of_tables(&policies[0], &policies[1]).context(TOO_COMPLEX).map(Ok)
}

fn fitted(signed: Policy, context: &Context) -> anyhow::Result<Policy> {
    let checked = fit_signed(signed, Vec::new(), context);
    match checked.findings.iter().find(|finding| finding.is_error()).filter(|_| !checked.has_meaning()) {
        Some(finding) => bail!("the signed table does not fit this machine: {}", finding.message),
        None => Ok(checked.policy),
    }
}
