//! TLS under the system's roots or a gate's `ca-file`, as a layer of ureq's transport.
//!
//! ureq's own layer cannot trust a self-signed server certificate, and does not say whether a failure came
//! before or after the request was sent.

use std::io::{Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore, StreamOwned};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout, Transport, TransportAdapter,
};

use crate::{Blocked, Reason, crypto_provider};

#[derive(Clone, Debug)]
pub struct Tls {
    gate: Peer,
    proxy: Option<Peer>,
    has_connected: Arc<AtomicBool>,
}

impl Tls {
    pub fn new(host: ServerName<'static>, ca_file: Option<&str>) -> Result<Tls, Blocked> {
        let gate = Peer::new(host, ca_file, "give the gate a ca-file")?;
        Ok(Tls { gate, proxy: None, has_connected: Arc::default() })
    }

    /// An `https://` proxy has a certificate of its own, about which the gate's `ca-file` says nothing.
    pub fn trust_proxy(&mut self, name: ServerName<'static>) -> Result<(), Blocked> {
        Peer::new(name, None, "put the proxy's in SSL_CERT_FILE").map(|proxy| self.proxy = Some(proxy))
    }

    /// Until a handshake with the gate has succeeded, nothing can have been sent to it.
    pub fn has_connected(&self) -> bool {
        self.has_connected.load(Ordering::Relaxed)
    }
}

#[derive(Clone, Debug)]
struct Peer {
    config: Arc<ClientConfig>,
    name: ServerName<'static>,
}

impl Peer {
    fn new(name: ServerName<'static>, ca_file: Option<&str>, fix: &str) -> Result<Peer, Blocked> {
        let unusable = |cause: &dyn std::fmt::Display| {
            Reason::Settings.because(match ca_file {
                Some(file) => format!("cannot use the ca-file {file}: {cause}"),
                None => format!("cannot use the system's certificates: {cause} (fix: {fix})"),
            })
        };
        let trusted = match ca_file {
            Some(file) => read_certificates(file).map_err(|error| unusable(&error))?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        let provider = crypto_provider();
        let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(&provider)).build();
        let chains = chains.map_err(|_| unusable(&"no PEM certificate was found"))?;
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| unusable(&error))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier { chains, trusted }))
            .with_no_client_auth();
        Ok(Peer { config: config.into(), name })
    }
}

fn read_certificates(file: &str) -> std::io::Result<Vec<CertificateDer<'static>>> {
    let text = std::fs::read_to_string(file)?;
    let certificates = CertificateDer::pem_slice_iter(text.trim_start_matches('\u{feff}').as_bytes());
    certificates.collect::<Result<_, _>>().map_err(std::io::Error::other)
}

/// The usual checks, except that a trusted certificate may be the server's own, as `openssl req -x509` makes it.
#[derive(Debug)]
struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.chains.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // webpki has checked the dates by the time that it raises this objection.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(objection)))
                if objection.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity) =>
            {
                if !self.trusted.contains(certificate) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<rustls::SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

impl<Below: Transport> Connector<Below> for Tls {
    type Out = Either<Below, TlsTransport>;

    fn connect(&self, details: &ConnectionDetails, below: Option<Below>) -> Result<Option<Self::Out>, ureq::Error> {
        let below = below.ok_or(ureq::Error::ConnectionFailed)?;
        // The leg to a plain proxy, through which the TLS connection is then made.
        if !details.needs_tls() {
            return Ok(Some(Either::A(below)));
        }
        // ureq leaves the proxy out of the settings for the leg that ends there.
        let proxy = self.proxy.as_ref().filter(|_| details.config.proxy().is_none());
        let Peer { config, name } = proxy.unwrap_or(&self.gate);
        let mut connection = ClientConnection::new(Arc::clone(config), name.clone()).map_err(std::io::Error::other)?;
        let mut socket = TransportAdapter::new(below.boxed(), Arc::clone(&details.current_time));
        socket.set_timeout(details.timeout);
        connection.complete_io(&mut socket)?;
        self.has_connected.fetch_or(proxy.is_none(), Ordering::Relaxed);
        let buffers = LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
        Ok(Some(Either::B(TlsTransport { buffers, stream: StreamOwned::new(connection, socket) })))
    }
}

pub struct TlsTransport {
    buffers: LazyBuffers,
    stream: StreamOwned<ClientConnection, TransportAdapter>,
}

impl std::fmt::Debug for TlsTransport {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("TlsTransport")
    }
}

impl Transport for TlsTransport {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        self.stream.write_all(&self.buffers.output()[..amount])?;
        Ok(self.stream.flush()?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        let amount = match self.stream.read(self.buffers.input_append_buf()) {
            // Many servers close without saying so. A body cut short still fails its length or its JSON.
            Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => 0,
            amount => amount?,
        };
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}
