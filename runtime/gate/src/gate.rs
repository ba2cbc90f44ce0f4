//! One job from start to finish: run it, sign and store its receipt, and give the answer.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ed25519_dalek::VerifyingKey;
use lane_guard_airlock::digest;
use lane_guard_airlock::wire::Submission;
use serde_json::{Value, json};

use crate::chain::Chain;
use crate::sandbox::{Outcome, Sandbox};
use crate::step::Step;
use crate::{Directory, Settings, random};

pub struct Gate {
    pub directory: Directory,
    pub settings: Settings,
    pub(crate) key: VerifyingKey,
    pub(crate) policy_digest: String,
    sandbox: Sandbox,
    chain: Mutex<Chain>,
    counts: Counts,
}

/// Since the gate started.
#[derive(Default)]
struct Counts {
    attempts: AtomicU64,
    denied: AtomicU64,
    ran: AtomicU64,
    rejected: AtomicU64,
}

impl Gate {
    /// Fails unless a trial job runs in the sandbox.
    pub fn open(directory: Directory, settings: Settings) -> anyhow::Result<Gate> {
        let sandbox = Sandbox::new(&settings, directory.path())?;
        let key = directory.signing_key()?;
        let chain = Mutex::new(Chain::open(&directory.receipts_file(), key.clone())?);
        let (key, policy_digest) = (key.verifying_key(), digest(settings.policy().to_string()));
        Ok(Gate { directory, settings, key, policy_digest, sandbox, chain, counts: Counts::default() })
    }

    /// In hex.
    pub fn public_key(&self) -> String {
        hex::encode(self.key)
    }

    pub(crate) fn chain(&self) -> MutexGuard<'_, Chain> {
        self.chain.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A request was turned away before any job began.
    pub(crate) fn count_rejection(&self) {
        self.counts.rejected.fetch_add(1, Relaxed);
    }

    /// `reply` gets the answer before the kernel takes the emptied sandbox apart, which is slow. An error means that
    /// there is no receipt, although the job may have run.
    pub fn run<T>(&self, submission: &Submission, reply: impl FnOnce(anyhow::Result<Value>) -> T) -> T {
        let outcome = self.sandbox.run(submission);
        self.counts.attempts.fetch_add(1, Relaxed);
        self.counts.denied.fetch_add(matches!(outcome, Ok(Outcome::Denied(_))).into(), Relaxed);
        self.counts.ran.fetch_add(matches!(outcome, Ok(Outcome::Ran(_))).into(), Relaxed);
        reply(self.answer(submission, &outcome))
    }

    fn answer(&self, submission: &Submission, outcome: &anyhow::Result<Outcome>) -> anyhow::Result<Value> {
        let id = format!("arena-{}", hex::encode(random::<6>()?));
        let step = Step { id, submission, outcome, settings: &self.settings };
        let statement = step.statement(&self.policy_digest);
        let receipt = self.chain().append(statement)?;
        let mut answer = step.answer(&receipt);
        let Counts { attempts, denied, ran, rejected } = &self.counts;
        answer["stats"] =
            json!({"attempts": attempts, "blocked_by_policy": denied, "ran_in_sandbox": ran, "rejected": rejected});
        Ok(answer)
    }
}
