//! Makes the real call, and unpacks the reply so that it can be searched.

use std::io::{self, Read};
use std::sync::OnceLock;
use std::time::Duration;

use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use forkspec_model::{Context, Problem, Result, problem};
use forkspec_secret::replace::{GZIP, SIZE_LIMIT};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Proxy, http};

use crate::message::{Request, Response, header};
use crate::target::Server;

const CONNECT_LIMIT: Duration = Duration::from_secs(30);
const CALL_LIMIT: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Client {
    roots: OnceLock<RootCerts>,
}

impl Client {
    /// Neither the reply nor the error has been scrubbed.
    pub fn send(&self, server: &Server, request: &Request) -> Result<Response> {
        let mut builder = http::Request::builder()
            .method(request.method.as_str())
            .uri(format!("{}{}", server.base, request.url))
            .header("accept-encoding", "identity");
        for (name, value) in &request.headers {
            let value = http::HeaderValue::from_bytes(value).map_err(|_| {
                problem!("the header {name} would hold a line break or a control character")
                    .help("check that the secret is a single line")
            })?;
            builder = builder.header(name, value);
        }
        let agent = self.agent(server);
        let invalid = "the request is not valid HTTP";
        let sends_body =
            !request.body.is_empty() || ["POST", "PUT", "PATCH"].contains(&&*request.method);
        let sent = match sends_body {
            true => agent.run(builder.body(&request.body[..]).context(invalid)?),
            false => agent.run(builder.body(()).context(invalid)?),
        };
        let (head, body) = sent.map_err(|error| unreachable(server, &error))?.into_parts();
        let headers =
            head.headers.iter().map(|(name, value)| (name.to_string(), value.as_bytes().into()));
        let body = read_all(body.into_reader()).context("the reply broke off")??;
        decode(Response { status: head.status.as_u16(), headers: headers.collect(), body })
    }

    /// A new one for each call: a kept connection that has gone stale would fail the recording.
    fn agent(&self, server: &Server) -> Agent {
        let mut config = Agent::config_builder()
            // A redirect goes back to the app, whose next call is checked like any other.
            .max_redirects(0)
            .http_status_as_error(false)
            .allow_non_standard_methods(true)
            .user_agent("")
            .accept("")
            .timeout_connect(Some(CONNECT_LIMIT))
            .timeout_global(Some(CALL_LIMIT))
            // Plain HTTP to loopback may carry a secret, which a proxy would see.
            .proxy(Proxy::try_from_env().filter(|_| server.secure || !server.loopback));
        if server.secure {
            let roots = self.roots.get_or_init(host_roots).clone();
            // ring lacks post-quantum key exchange, but the alternative is a far larger build.
            #[allow(deprecated)]
            let ring = rustls::crypto::ring::default_provider().into();
            let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(ring);
            config = config.tls_config(tls.root_certs(roots).build());
        }
        config.build().new_agent()
    }
}

fn host_roots() -> RootCerts {
    let found = rustls_native_certs::load_native_certs().certs;
    RootCerts::from(found.iter().map(|der| Certificate::from_der(der).to_owned()))
}

fn unreachable(server: &Server, error: &ureq::Error) -> Problem {
    let reason = match error {
        ureq::Error::Io(error) => error.to_string(),
        other => other.to_string(),
    };
    let help = match reason.contains("certificate") {
        true => "if its authority is your own, install it on this machine or set SSL_CERT_FILE",
        false => "check that this machine can reach it, and HTTPS_PROXY if you use a proxy",
    };
    problem!("{} gave no answer: {reason}", server.base).help(help)
}

fn read_all(reader: impl Read) -> io::Result<Result<Vec<u8>>> {
    let mut bytes = Vec::new();
    reader.take(SIZE_LIMIT + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 <= SIZE_LIMIT {
        return Ok(Ok(bytes));
    }
    let message = format!("the reply is larger than {} MB", SIZE_LIMIT >> 20);
    Ok(Err(Problem::new(message).help("ask for less, or serve it with defineFake")))
}

/// We ask for no compression, but some servers compress all the same.
fn decode(mut response: Response) -> Result<Response> {
    let refuse = |what: String| {
        problem!("{what}, so it can't be searched for secrets")
            .help("serve this call with defineFake")
    };
    if !(200..600).contains(&response.status) {
        return Err(problem!("the status {} can't be replayed", response.status)
            .help("serve this call with defineFake"));
    }
    let codings =
        ["content-encoding", "transfer-encoding"].map(|name| header(&response.headers, name));
    let codings = codings.map(Option::unwrap_or_default).join(",").to_lowercase();
    for coding in codings.rsplit(',').map(str::trim) {
        let packed = &response.body[..];
        let plain = match coding {
            _ if packed.is_empty() => break,
            "" | "identity" | "chunked" => continue,
            "gzip" | "x-gzip" => read_all(MultiGzDecoder::new(packed)),
            "deflate" => read_all(ZlibDecoder::new(packed))
                .or_else(|_| read_all(DeflateDecoder::new(packed))),
            "br" => read_all(brotli_decompressor::Decompressor::new(packed, 4096)),
            _ => return Err(refuse(format!("the reply is encoded as \"{coding}\""))),
        };
        response.body = plain.map_err(|_| refuse(format!("the reply's {coding} is damaged")))??;
    }
    // A file that is itself compressed stays so, but all of it has to be in reach of the search.
    if response.body.starts_with(GZIP) {
        read_all(MultiGzDecoder::new(&response.body[..]))
            .map_err(|_| refuse("the reply is a damaged gzip file".into()))??;
    }
    Ok(response)
}
