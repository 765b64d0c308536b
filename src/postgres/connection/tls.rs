//! libpq's `sslmode`, `sslrootcert`, `sslcert` and `sslkey`, on rustls.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    SupportedProtocolVersion,
};
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::der::Decode;

use super::parameters::Parameters;
use crate::base::{Error, ErrorKind, Result};

static ONLY_NEWEST: &[&SupportedProtocolVersion] = &[&rustls::version::TLS13];

pub(super) struct Tls {
    connector: MakeRustlsConnect,
    /// Whether a connection without it will do, if one with it fails.
    pub is_optional: bool,
}

impl Tls {
    /// Takes the parameters that the driver does not know, and leaves an `sslmode` that it does. `more_roots` are PEM
    /// texts that count as the system's.
    pub fn new(parameters: &mut Parameters, more_roots: &[String]) -> Result<Self> {
        let [mode, roots, certificate, key, min_version] =
            ["sslmode", "sslrootcert", "sslcert", "sslkey", "ssl_min_protocol_version"]
                .map(|key| parameters.remove(key));
        let uses_system_roots = roots.as_deref().is_none_or(|roots| roots == "system");
        // Anybody can get a certificate from one of the system's authorities, so there only the name proves anything.
        let (driver_mode, checks_issuer, checks_name) = match mode.unwrap_or_default().as_str() {
            "disable" => ("disable", false, false),
            "allow" | "prefer" | "require" if roots.as_deref() == Some("system") => ("require", true, true),
            "allow" | "prefer" => ("prefer", roots.is_some(), false),
            "require" => ("require", roots.is_some(), false),
            "no-verify" => ("require", false, false),
            "verify-ca" => ("require", true, uses_system_roots),
            "verify-full" => ("require", true, true),
            _ => {
                return Err(invalid(
                    "sslmode",
                    &"it must be disable, allow, prefer, require, verify-ca or verify-full",
                ));
            }
        };
        parameters.insert("sslmode".to_owned(), driver_mode.to_owned());
        let roots =
            checks_issuer.then(|| trusted(roots.filter(|_| !uses_system_roots), more_roots)).transpose()?;
        #[allow(
            deprecated,
            reason = "the other provider has post-quantum key exchange, and a far longer build"
        )]
        let provider = Arc::new(ring::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let needs_newest = min_version.is_some_and(|version| version.eq_ignore_ascii_case("TLSv1.3"));
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(if needs_newest { ONLY_NEWEST } else { rustls::DEFAULT_VERSIONS })
            .map_err(|error| invalid("sslmode", &error))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier { roots, checks_name, algorithms }));
        let mut config = match (certificate, key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(file)) => {
                let key = PrivateKeyDer::from_pem_file(&file)
                    .map_err(|error| invalid("sslkey", &format!("{file}: {error}")))?;
                let key = ring::sign::any_supported_type(&key).map_err(|error| invalid("sslkey", &error))?;
                // `with_client_auth_cert` would refuse a certificate of version 1, which is for the server to judge.
                let certified = CertifiedKey::new(certificates_in("sslcert", &certificate)?, key);
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certified)))
            }
            _ => return Err(invalid("sslcert", &"it goes together with `sslkey`")),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(Self {
            connector: MakeRustlsConnect::new(config),
            is_optional: driver_mode == "prefer" && !checks_issuer,
        })
    }

    pub fn connector(&self) -> MakeRustlsConnect {
        self.connector.clone()
    }
}

/// Those in the file, or else the system's.
fn trusted(file: Option<String>, more_roots: &[String]) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    if let Some(file) = file {
        roots.add_parsable_certificates(certificates_in("sslrootcert", &file)?);
    } else {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        roots.add_parsable_certificates(
            more_roots.iter().flat_map(|text| CertificateDer::pem_slice_iter(text.as_bytes()).flatten()),
        );
    }
    Ok(roots)
}

fn certificates_in(parameter: &str, file: &str) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(invalid(parameter, &format!("{file} has no PEM certificate"))),
        found => found.map_err(|error| invalid(parameter, &format!("{file}: {error}"))),
    }
}

fn invalid(parameter: &str, why: &dyn std::fmt::Display) -> Error {
    ErrorKind::InvalidArgument.because(format!("Invalid `{parameter}`: {why}"))
}

/// rustls's own verifier always checks both the issuer and the name.
#[derive(Debug)]
struct Verifier {
    /// None to accept any issuer.
    roots: Option<RootCertStore>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// For a certificate that is not judged, and that rustls may not read, such as one of version 1. The server must
    /// still hold its key, since channel binding rests on that.
    fn verify_by_key_alone(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let parsed =
            x509_cert::Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
        let key = parsed.tbs_certificate.subject_public_key_info.subject_public_key;
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        of_scheme
            .flat_map(|(_, algorithms)| *algorithms)
            .find_map(|algorithm| {
                algorithm.verify_signature(key.raw_bytes(), message, signed.signature()).ok()
            })
            .map(|()| HandshakeSignatureValid::assertion())
            .ok_or(CertificateError::BadSignature.into())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.roots {
            Some(_) => verify_tls12_signature(message, certificate, signed, &self.algorithms),
            None => self.verify_by_key_alone(message, certificate, signed),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.roots {
            Some(_) => verify_tls13_signature(message, certificate, signed, &self.algorithms),
            None => self.verify_by_key_alone(message, certificate, signed),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
