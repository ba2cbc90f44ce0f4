//! TLS's post-quantum key exchange, X25519MLKEM768, which ring lacks. It is also faster than P-384, which
//! rustls would choose without it. Each key share, and the secret, is ML-KEM's part followed by X25519's.

use std::sync::Arc;

use ml_kem::kem::{Decapsulate, Encapsulate, Kem, KeyExport, TryKeyInit};
use ml_kem::{DecapsulationKey, EncapsulationKey, MlKem768};
use rustls::crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};
use rustls::crypto::{ActiveKeyExchange, CompletedKeyExchange, CryptoProvider, SharedSecret, SupportedKxGroup};
use rustls::{Error, NamedGroup, PeerMisbehaved, ProtocolVersion};

const X25519_LENGTH: usize = 32;
const INVALID_SHARE: Error = Error::PeerMisbehaved(PeerMisbehaved::InvalidKeyShare);

/// For both the client and the gate.
pub fn crypto_provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "what it lacks is added here")]
    let mut provider = rustls::crypto::ring::default_provider();
    // A client also offers a share of the first classical group. X25519's comes free with the hybrid's.
    provider.kx_groups = vec![&X25519MlKem768, X25519, SECP256R1, SECP384R1];
    provider.into()
}

#[derive(Debug)]
struct X25519MlKem768;

impl SupportedKxGroup for X25519MlKem768 {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let ((ml_kem, public), x25519) = (MlKem768::generate_keypair(), X25519.start()?);
        Ok(Box::new(Offered { share: [&public.to_bytes(), x25519.pub_key()].concat(), ml_kem, x25519 }))
    }

    fn start_and_complete(&self, client_share: &[u8]) -> Result<CompletedKeyExchange, Error> {
        let (public, x25519) = client_share.split_last_chunk::<X25519_LENGTH>().ok_or(INVALID_SHARE)?;
        let public = EncapsulationKey::<MlKem768>::new_from_slice(public).map_err(|_| INVALID_SHARE)?;
        let ((ciphertext, secret), x25519) = (public.encapsulate(), X25519.start_and_complete(x25519)?);
        Ok(CompletedKeyExchange {
            group: self.name(),
            pub_key: [&ciphertext[..], &x25519.pub_key].concat(),
            secret: [&secret, x25519.secret.secret_bytes()].concat().into(),
        })
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::X25519MLKEM768
    }

    fn usable_for_version(&self, version: ProtocolVersion) -> bool {
        version == ProtocolVersion::TLSv1_3
    }
}

/// The client's half, until the server answers.
struct Offered {
    ml_kem: DecapsulationKey<MlKem768>,
    x25519: Box<dyn ActiveKeyExchange>,
    share: Vec<u8>,
}

impl ActiveKeyExchange for Offered {
    fn complete(self: Box<Self>, server_share: &[u8]) -> Result<SharedSecret, Error> {
        let (ciphertext, x25519) = server_share.split_last_chunk::<X25519_LENGTH>().ok_or(INVALID_SHARE)?;
        let secret = self.ml_kem.decapsulate_slice(ciphertext).map_err(|_| INVALID_SHARE)?;
        Ok([&secret, self.x25519.complete(x25519)?.secret_bytes()].concat().into())
    }

    fn hybrid_component(&self) -> Option<(NamedGroup, &[u8])> {
        Some((self.x25519.group(), self.x25519.pub_key()))
    }

    fn complete_hybrid_component(self: Box<Self>, server_share: &[u8]) -> Result<SharedSecret, Error> {
        self.x25519.complete(server_share)
    }

    fn pub_key(&self) -> &[u8] {
        &self.share
    }

    fn group(&self) -> NamedGroup {
        X25519MlKem768.name()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ends_get_one_secret_and_refuse_a_damaged_share() {
        let offer = || X25519MlKem768.start().unwrap();
        let client = offer();
        let (offered, server) =
            (client.pub_key().to_vec(), X25519MlKem768.start_and_complete(client.pub_key()).unwrap());
        assert_eq!(client.complete(&server.pub_key).unwrap().secret_bytes(), server.secret.secret_bytes());

        let damaged = |share: &[u8]| {
            let with_weak_point = [&share[..share.len() - X25519_LENGTH], &[0; X25519_LENGTH]].concat();
            [Vec::new(), share[1..].to_vec(), [&[0], share].concat(), with_weak_point]
        };
        let out_of_range = [&[0xff; 3], &offered[3..]].concat();
        for share in damaged(&offered).into_iter().chain([out_of_range]) {
            assert_eq!(X25519MlKem768.start_and_complete(&share).err(), Some(INVALID_SHARE));
        }
        for share in damaged(&server.pub_key) {
            assert_eq!(offer().complete(&share).err(), Some(INVALID_SHARE));
        }
    }
}
