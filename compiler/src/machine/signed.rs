//! Completes a signed table's policy with what its signer left to each machine.

use std::path::Path;

use lane_guard_table::{Include, Policy, UNFITTED_HOME};

use crate::checks::Draft;
use crate::checks::expect::Expectations;
use crate::{Checked, Code, Context, Finding, Site, Source, Spans, escape};

/// Fills in `~`, and folds in the files that the policy names on this machine, and the `local` ones.
/// Warnings about what the signer could see are not repeated.
pub fn fit_signed(mut policy: Policy, local: Vec<Include>, context: &Context) -> Checked {
    let home = context.home().unwrap_or(UNFITTED_HOME);
    let mut findings = Vec::new();
    let has_home = policy.fit_home(home, &escape(home));
    if has_home && context.home().is_none() {
        findings.push(Finding::new(Code::BadPath, Site::START, "the policy uses `~`, and there is no home directory"));
    }
    let includes: Vec<_> = std::mem::take(&mut policy.deferred).into_iter().chain(local).map(Into::into).collect();
    let absent = |path: &str| Source::new(Path::new(path), String::new());
    let (source, signed_files) = (absent(&policy.origin.path), policy.included.len() as u32);
    let included = policy.included.iter().map(|file| absent(&file.path)).collect();
    let checked = Checked { findings, policy, spans: Spans::default(), included };
    if !has_home && includes.is_empty() {
        return checked;
    }
    let mut draft = Draft { checked, expectations: Expectations::default(), is_whole: true, is_too_large: false };
    draft.include(includes, &source, context);
    let mut checked = draft.check_paths(&source, context);
    checked.findings.retain(|finding| {
        finding.is_error() || finding.code == Code::EmptyInclude || finding.label.site.file > signed_files
    });
    checked
}
