//! The host's certificate authorities and proxy. Both come from variables, so each case runs in a
//! process of its own.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use forkspec_cassette::CassetteRecorder;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::studio::{Studio, body, flags, request};
use crate::upstream::reply;

const TEST: &str = "tls::the_hosts_authorities_and_proxy_are_used";

/// Serves on loopback, and gives the port.
fn serve(mut handle: impl FnMut(TcpStream) -> io::Result<()> + Send + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        listener.incoming().for_each(|stream| drop(stream.and_then(&mut handle)))
    });
    port
}

fn read_head(stream: impl Read) -> io::Result<String> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head)? > 2 {}
    Ok(head)
}

/// An HTTPS server that says whether it got the secret, and its certificate.
fn secure_upstream() -> (u16, String) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_string()]).unwrap();
    let key = PrivateKeyDer::try_from(made.signing_key.serialize_der()).unwrap();
    #[allow(deprecated)]
    let builder = ServerConfig::builder().with_no_client_auth();
    let config = Arc::new(builder.with_single_cert(vec![made.cert.der().clone()], key).unwrap());
    let port = serve(move |stream| {
        let mut stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
        let has_secret = read_head(&mut stream)?.contains("x-key: 1/abc");
        stream.write_all(&reply(200, &[], has_secret.to_string()))
    });
    (port, made.cert.pem())
}

fn call_and_print(upstream: Option<&str>) {
    let studio = Studio::new(|_| reply(200, &[], "plain"));
    let upstream = format!("--upstream=api.pay.test={}", upstream.unwrap_or(&studio.upstream.url));
    let flags = flags(&["--secret=PAY", &upstream]);
    let recorder = CassetteRecorder::start(&flags, &studio.fakes, studio.folder.path()).unwrap();
    let result = recorder.call(request("GET /", &[("x-key", "pay-placeholder")], ""));
    eprint!("{}", result.map_or_else(|problem| problem.to_string(), |response| body(&response)));
}

#[test]
fn the_hosts_authorities_and_proxy_are_used() {
    if let Ok(upstream) = std::env::var("TEST_UPSTREAM") {
        return call_and_print(Some(&upstream[..]).filter(|url| !url.is_empty()));
    }
    let (port, certificate) = secure_upstream();
    let url = format!("https://127.0.0.1:{port}");
    let tunnels = Arc::new(Mutex::new(Vec::new()));
    let log = tunnels.clone();
    let proxy = serve(move |mut client| {
        log.lock().unwrap().push(read_head(&client)?);
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let mut server = TcpStream::connect(("127.0.0.1", port))?;
        let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
        std::thread::spawn(move || io::copy(&mut from, &mut to));
        io::copy(&mut server, &mut client).map(drop)
    });
    let proxy = format!("http://127.0.0.1:{proxy}");
    let authority = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&authority, certificate).unwrap();
    let trust = ("SSL_CERT_FILE", authority.path().to_str().unwrap());
    let call = |url: &str, variables: &[(&str, &str)]| {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args([TEST, "--exact", "--nocapture"]).env_clear().envs(variables.iter().copied());
        String::from_utf8(
            child.env("PAY", "1/abc").env("TEST_UPSTREAM", url).output().unwrap().stderr,
        )
        .unwrap()
    };

    let refusal = call(&url, &[]);
    assert!(refusal.contains("certificate") && refusal.contains("set SSL_CERT_FILE"), "{refusal}");
    assert_eq!(call(&url, &[trust]), "true");
    assert_eq!(call(&url, &[trust, ("HTTPS_PROXY", &proxy), ("NO_PROXY", "127.0.0.1")]), "true");
    assert_eq!(call("", &[("HTTP_PROXY", &proxy)]), "plain");
    assert_eq!(tunnels.lock().unwrap().len(), 0);

    assert_eq!(call(&url, &[trust, ("HTTPS_PROXY", &proxy)]), "true");
    let tunnels = tunnels.lock().unwrap();
    assert!(
        tunnels[0].starts_with(&format!("CONNECT 127.0.0.1:{port} "))
            && !tunnels[0].contains("abc")
    );
}
