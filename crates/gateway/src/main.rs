//! The gateway. It runs in the harness's container, so its connections fork with their peers.

mod authority;
mod headers;
mod proxy;

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use forkspec_gateway::{Result, SOCKET, Table};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::{TcpListener, UnixListener};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;

use crate::authority::Authority;
use crate::proxy::Caller;

/// Large enough for the cookies of any real login.
const HEADER_BYTES: u32 = 1 << 20;

fn main() -> Result<()> {
    if std::env::args().nth(1).as_deref() == Some("authority") {
        print!("{}", Authority::create()?);
        return Ok(());
    }
    // One thread: each would have to be dumped and restored with every fork.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(serve())
}

async fn serve() -> Result<()> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, which a fork doesn't need")]
    let mut tls = ServerConfig::builder()
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(Authority::load()?));
    tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    let (sender, table) = watch::channel(Arc::new(Table::default()));
    for (port, tls) in [(80, None), (443, Some(TlsAcceptor::from(Arc::new(tls))))] {
        let listener = TcpListener::bind(("0.0.0.0", port)).await;
        let listener = listener
            .map_err(|error| format!("the gateway can't listen on port {port}: {error}"))?;
        tokio::spawn(accept(listener, tls, table.clone()));
    }

    let control =
        std::os::unix::net::UnixListener::bind_addr(&SocketAddr::from_abstract_name(SOCKET)?)?;
    control.set_nonblocking(true)?;
    let control = UnixListener::from_std(control)?;
    loop {
        let (mut stream, mut json) = (control.accept().await?.0, Vec::new());
        stream.read_to_end(&mut json).await?;
        sender.send_replace(Arc::new(serde_json::from_slice(&json)?));
    }
}

async fn accept(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    table: watch::Receiver<Arc<Table>>,
) {
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            // Out of descriptors, for now.
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let caller = Caller { address: peer.ip(), secure: tls.is_some(), table: table.clone() };
        let tls = tls.clone();
        tokio::spawn(async move {
            let Some(tls) = tls else { return converse(stream, caller).await };
            match tls.accept(stream).await {
                Ok(stream) => converse(stream, caller).await,
                Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
                    let name = caller.name().unwrap_or("the test".into());
                    eprintln!("gateway: TLS with {name} failed: {error}");
                }
                Err(_) => {}
            }
        });
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, caller: Caller) {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().preserve_header_case(true).http2().max_header_list_size(HEADER_BYTES);
    let service = service_fn(move |request| caller.clone().handle(request));
    // A caller may hang up whenever it likes.
    let _ = builder.serve_connection_with_upgrades(TokioIo::new(stream), service).await;
}
