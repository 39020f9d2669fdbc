//! The environment's own CA. Its key is made in a fork, and goes only to other forks.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use forkspec_gateway::{AUTHORITY as FILE, Result};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, date_time_ymd,
};
use tokio_rustls::rustls::crypto::ring::sign::any_ecdsa_type;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use tokio_rustls::rustls::server::{ClientHello, ResolvesServerCert};
use tokio_rustls::rustls::sign::CertifiedKey;

#[derive(Debug)]
pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    certificate: CertificateDer<'static>,
    issued: Mutex<HashMap<String, Arc<CertifiedKey>>>,
}

/// Valid at every time that a fork's clock can be moved to.
fn params(common_name: &str, hostnames: Vec<String>) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(hostnames)?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    (params.not_before, params.not_after) = (date_time_ymd(1970, 1, 2), date_time_ymd(2201, 1, 1));
    Ok(params)
}

fn own_params() -> Result<CertificateParams> {
    let mut params = params("forkspec environment CA", Vec::new())?;
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(params)
}

impl Authority {
    /// Gives the certificate, as PEM.
    pub fn create() -> Result<String> {
        let key = KeyPair::generate()?;
        let certificate = own_params()?.self_signed(&key)?.pem();
        std::fs::write(FILE, format!("{}{certificate}", key.serialize_pem()))?;
        Ok(certificate)
    }

    pub fn load() -> Result<Self> {
        let pem = std::fs::read_to_string(FILE)?;
        Ok(Self {
            issuer: Issuer::new(own_params()?, KeyPair::from_pem(&pem)?),
            certificate: CertificateDer::from_pem_slice(pem.as_bytes())?,
            issued: Mutex::default(),
        })
    }

    fn issue(&self, hostname: &str) -> Result<CertifiedKey> {
        let mut params = params("forkspec gateway", vec![hostname.into()])?;
        // Python's strict checks want all of these.
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate()?;
        let chain = vec![params.signed_by(&key, &self.issuer)?.into(), self.certificate.clone()];
        let signer = any_ecdsa_type(&PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        Ok(CertifiedKey::new(chain, signer))
    }
}

/// Each name gets a certificate of its own, so a wildcard can stand for any depth.
impl ResolvesServerCert for Authority {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let hostname = hello.server_name().unwrap_or("localhost");
        let mut issued = self.issued.lock().ok()?;
        if !issued.contains_key(hostname) {
            issued.insert(hostname.into(), Arc::new(self.issue(hostname).ok()?));
        }
        issued.get(hostname).cloned()
    }
}
