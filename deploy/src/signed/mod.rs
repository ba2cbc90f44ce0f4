//! Tables that are compiled and signed in one place, and deployed on many machines.

mod deploy;
mod envelope;
mod keys;
mod sign;

pub(crate) use deploy::KEPT_COPY_NAME;
pub use deploy::{Deployed, deploy, include_locally};
pub use envelope::Envelope;
pub use keys::{KeyPair, generate_keys};
pub(crate) use keys::{PUBLIC as PUBLIC_KEY_WORD, SECRET as SECRET_KEY_WORD};
pub use sign::sign;
