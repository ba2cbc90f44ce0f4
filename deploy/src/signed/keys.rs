//! Key files: lines of `KIND-v1 HEX`, with `#` comments.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use ed25519_dalek::{SigningKey, VerifyingKey};
use lane_guard_disk::{Owners, create_directories, if_present, open_trusted, read_text};

pub const SECRET: &str = lane_guard_table::SECRET_KEY_MAGIC;
pub const PUBLIC: &str = "lane-guard-public-key-v1";

pub struct KeyPair {
    pub public_file: PathBuf,
    /// In hex.
    pub public_key: String,
}

/// Writes a new secret key, and its public key beside it.
pub fn generate_keys(secret_file: &Path) -> anyhow::Result<KeyPair> {
    let public_file = secret_file.with_extension("pub");
    ensure!(secret_file != public_file, "the secret key's name cannot end in .pub, which is for the public key");
    for file in [secret_file, &public_file] {
        ensure!(if_present(file, file.symlink_metadata())?.is_none(), "cannot create {}: it exists", file.display());
    }
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(|error| anyhow!("no random numbers: {error}"))?;
    let public_key = hex::encode(SigningKey::from_bytes(&seed).verifying_key());

    create(secret_file, &format!("{SECRET} {}\n", hex::encode(seed)), 0o600)?;
    create(&public_file, &format!("{PUBLIC} {public_key}\n"), 0o644)
        .inspect_err(|_| drop(fs::remove_file(secret_file)))?;
    Ok(KeyPair { public_file, public_key })
}

/// Never replaces a file: a lost key cannot be made again.
fn create(path: &Path, text: &str, mode: u32) -> anyhow::Result<()> {
    let write = || -> io::Result<()> {
        create_directories(path.parent().unwrap_or(path), 0o755)?;
        let mut file = File::options().write(true).create_new(true).mode(mode).open(path)?;
        file.write_all(text.as_bytes()).and_then(|()| file.sync_all()).inspect_err(|_| drop(fs::remove_file(path)))
    };
    write().with_context(|| format!("cannot create {}", path.display()))
}

pub fn read_secret(path: &Path) -> anyhow::Result<SigningKey> {
    let read = || match read_keys(File::open(path)?, SECRET)?.as_slice() {
        [seed] => Ok(SigningKey::from_bytes(seed)),
        _ => bail!("it holds more than one key"),
    };
    read().with_context(|| format!("cannot use the signing key {}", path.display()))
}

/// Several during a rotation. The file must be one that no other user can have written.
pub fn read_pinned(path: &Path) -> anyhow::Result<Vec<VerifyingKey>> {
    let parse = |bytes| VerifyingKey::from_bytes(&bytes).map_err(|_| anyhow!("it holds a damaged key"));
    let read = || {
        read_keys(open_trusted(path, Owners::RootOrMe)?.file, PUBLIC)?
            .into_iter()
            .map(parse)
            .collect::<anyhow::Result<_>>()
    };
    read().with_context(|| format!("cannot use the pinned key {}", path.display()))
}

/// No message quotes the file, which may hold a secret.
fn read_keys(file: impl Read, kind: &str) -> anyhow::Result<Vec<[u8; 32]>> {
    let (text, mut keys) = (read_text(file)?, Vec::new());
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let mut key = [0; 32];
        match line.split('#').next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().as_slice() {
            [] => {}
            [word, digits] if *word == kind && hex::decode_to_slice(digits, &mut key).is_ok() => keys.push(key),
            [SECRET, ..] if kind == PUBLIC => bail!("line {number} is a secret key, and its .pub file belongs here"),
            [PUBLIC, ..] if kind == SECRET => bail!("line {number} is a public key, and signing takes the secret one"),
            _ => bail!("line {number} is not `{kind}` and 64 hex digits, as `lane-guard keygen` writes it"),
        }
    }
    ensure!(!keys.is_empty(), "it holds no key");
    Ok(keys)
}
