//! The gate's own files. Each is made on the first start, and read on every later one.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use ed25519_dalek::SigningKey;
use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{DecodePrivateKey, EncodePrivateKey, KeypairBytes};
use lane_guard_airlock::Token;
use lane_guard_disk::{Lock, Owners, TrustError, create_directories, if_present, open_trusted, read_text, replace};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::random;

const BLOCK: &str = "gate.lg";
const TOKEN: &str = "token";
const SIGNING_KEY: &str = "signing.key";
const AUTHORITY: &str = "ca.pem";
const AUTHORITY_KEY: &str = "ca.key";
/// Another format needs another name.
const RECEIPTS: &str = "receipts.1.jsonl";
/// A gate that has just been killed takes a moment to let go of the lock.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Directory {
    /// Resolved.
    path: String,
    _lock: Lock,
}

impl Directory {
    /// Two gates on one directory would fork its chain, so the second is refused.
    pub fn open(given: &Path) -> anyhow::Result<Directory> {
        let open = || {
            ensure!(if_present(given, given.metadata())?.is_none_or(|found| found.is_dir()), "it is not a directory");
            create_directories(given, 0o700)?;
            let path = given.canonicalize()?;
            let text = path.to_str().filter(|text| !text.contains(char::is_control));
            let text = text.context("a policy cannot name it, since its path is not plain UTF-8 text")?.to_owned();
            match open_trusted(&path.join(SIGNING_KEY), Owners::RootOrMe) {
                Ok(_) | Err(TrustError::Missing(_)) => {}
                Err(untrusted) => bail!(untrusted),
            }
            let lock = Lock::acquire_within(&path.join("lock"), PATIENCE).map_err(|error| match error.kind() {
                ErrorKind::TimedOut => anyhow!("another gate is using it"),
                _ => error.into(),
            })?;
            // Whoever waits for the block must not read the port of an earlier start.
            if_present(&path, fs::remove_file(path.join(BLOCK)))?;
            Ok(Directory { path: text, _lock: lock })
        };
        open().with_context(|| format!("cannot use the directory {}", given.display()))
    }

    pub(crate) fn path(&self) -> &Path {
        Path::new(&self.path)
    }

    fn file(&self, name: &str) -> String {
        format!("{}/{name}", self.path)
    }

    pub fn block_file(&self) -> String {
        self.file(BLOCK)
    }

    pub fn token_file(&self) -> String {
        self.file(TOKEN)
    }

    pub fn authority_file(&self) -> String {
        self.file(AUTHORITY)
    }

    pub(crate) fn receipts_file(&self) -> PathBuf {
        self.file(RECEIPTS).into()
    }

    pub fn write_block(&self, block: &str) -> anyhow::Result<()> {
        let file = self.block_file();
        replace(file.as_ref(), block.as_bytes(), 0o644).with_context(|| format!("cannot write {file}"))
    }

    pub(crate) fn token(&self) -> anyhow::Result<Token> {
        self.read_or_make(TOKEN, 0o600, || Ok(hex::encode(random::<32>()?) + "\n"), |_| Ok(()))?;
        Token::read(&self.token_file()).map_err(|blocked| anyhow!(blocked.message))
    }

    pub(crate) fn signing_key(&self) -> anyhow::Result<SigningKey> {
        let make = || {
            let receipts = self.receipts_file();
            let has_signed = if_present(&receipts, receipts.metadata())?.is_some_and(|file| file.len() > 0);
            ensure!(!has_signed, "it is missing, and has signed receipts (fix: put it back, or use a new directory)");
            // OpenSSL reads only the form without the public key.
            Ok(KeypairBytes { secret_key: random()?, public_key: None }.to_pkcs8_pem(LineEnding::LF)?.to_string())
        };
        let parse = |pem: &str| SigningKey::from_pkcs8_pem(pem).map_err(|_| anyhow!("it is not an Ed25519 key in PEM"));
        self.read_or_make(SIGNING_KEY, 0o600, make, parse)
    }

    /// The key behind [`Directory::authority_file`]. `certify` gives that file's text.
    pub(crate) fn authority_key(
        &self,
        certify: impl Fn(&rcgen::KeyPair) -> anyhow::Result<String>,
    ) -> anyhow::Result<rcgen::KeyPair> {
        let make = || {
            let is_in_use = Path::new(&self.authority_file()).try_exists()?;
            ensure!(!is_in_use, "it is missing (fix: put it back, or remove {AUTHORITY} and give clients the new one)");
            Ok(crate::certificates::new_key()?.serialize_pem())
        };
        let parse = |pem: &str| rcgen::KeyPair::from_pem(pem).map_err(|_| anyhow!("it is not a private key in PEM"));
        let key = self.read_or_make(AUTHORITY_KEY, 0o600, make, parse)?;
        let check = |pem: &str| {
            let certificate = CertificateDer::from_pem_slice(pem.as_bytes()).unwrap_or(Vec::new().into());
            let has_key = certificate.windows(key.public_key_raw().len()).any(|part| part == key.public_key_raw());
            ensure!(has_key, "it is not the certificate of {AUTHORITY_KEY} (fix: remove it, to have it made again)");
            Ok(())
        };
        self.read_or_make(AUTHORITY, 0o644, || certify(&key), check)?;
        Ok(key)
    }

    fn read_or_make<T>(
        &self,
        name: &str,
        mode: u32,
        make: impl FnOnce() -> anyhow::Result<String>,
        parse: impl FnOnce(&str) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let path = PathBuf::from(self.file(name));
        let read = || {
            if if_present(&path, path.symlink_metadata())?.is_none() {
                replace(&path, make()?.as_bytes(), mode)?;
            }
            let file: File = open_trusted(&path, Owners::RootOrMe)?.file;
            ensure!(file.metadata()?.mode() & 0o044 & !mode == 0, "other users can read it (fix: chmod 600 on it)");
            parse(read_text(file)?.trim_start_matches('\u{feff}').trim())
        };
        read().with_context(|| format!("cannot use {}", path.display()))
    }
}
