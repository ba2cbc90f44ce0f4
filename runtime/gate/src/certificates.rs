//! TLS under an authority of the gate's own.
//!
//! Clients pin the authority, and each start issues a certificate for the names of the day. So a gate can move to
//! another address without any client needing a new file.

use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    PKCS_ECDSA_P256_SHA256,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;

use crate::Directory;

/// P-256 is as strong as the Ed25519 that signs receipts. With rcgen's P-384, signatures would be most of a handshake.
pub(crate) fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)
}

/// The same on every start, since it is what ties a new certificate to the stored authority.
fn authority() -> CertificateParams {
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, "Airlock gate authority");
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    authority
}

/// `names` are host names and addresses.
pub fn tls_for(directory: &Directory, names: Vec<String>) -> anyhow::Result<Arc<ServerConfig>> {
    let issuer = Issuer::new(authority(), directory.authority_key(|key| Ok(authority().self_signed(key)?.pem()))?);
    let mut server = CertificateParams::new(names)?;
    server.distinguished_name.push(DnType::CommonName, "Airlock gate");
    server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    server.use_authority_key_identifier_extension = true;
    let key = new_key()?;
    let certificate = server.signed_by(&key, &issuer)?;

    let mut config = ServerConfig::builder_with_provider(lane_guard_airlock::crypto_provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate.into()], PrivateKeyDer::Pkcs8(key.serialize_der().into()))?;
    config.alpn_protocols = vec![b"http/1.1".into(), b"http/1.0".into()];
    // A client is a process of one request, and would never use them.
    config.send_tls13_tickets = 0;
    Ok(config.into())
}
