//! The gateway. It runs in the harness's container, so its connections fork with their peers.

mod authority;
mod headers;
mod proxy;
mod published;

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::os::linux::net::SocketAddrExt;
use std::sync::Arc;
use std::time::Duration;

use forkspec_gateway::{Result, SOCKET, Table};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UnixListener};
use tokio::sync::watch;
use tokio::task::JoinHandle;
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
    let mut listeners = Listeners { tls: Arc::new(tls).into(), table, open: BTreeMap::new() };

    let name = std::os::unix::net::SocketAddr::from_abstract_name(SOCKET)?;
    let control = std::os::unix::net::UnixListener::bind_addr(&name)?;
    control.set_nonblocking(true)?;
    let control = UnixListener::from_std(control)?;
    loop {
        let (mut stream, mut json) = (control.accept().await?.0, Vec::new());
        stream.read_to_end(&mut json).await?;
        sender.send_replace(Arc::new(serde_json::from_slice(&json)?));
        if let Err(error) = listeners.follow_table().await {
            stream.write_all(error.to_string().as_bytes()).await?;
        }
    }
}

struct Listeners {
    tls: TlsAcceptor,
    table: watch::Receiver<Arc<Table>>,
    open: BTreeMap<SocketAddr, JoinHandle<()>>,
}

impl Listeners {
    async fn follow_table(&mut self) -> Result<()> {
        let table = self.table.borrow().clone();
        let own = table.address.into_iter().flat_map(|it| [80, 443].map(|port| (it, port).into()));
        let wanted: BTreeSet<_> = own.chain(table.published.keys().copied()).collect();
        let unwanted = Vec::from_iter(self.open.keys().copied().filter(|it| !wanted.contains(it)));
        for task in unwanted.iter().filter_map(|address| self.open.remove(address)) {
            task.abort();
            let _ = task.await;
        }
        for address in wanted {
            if self.open.contains_key(&address) {
                continue;
            }
            let listener = match TcpListener::bind(address).await {
                Ok(listener) => listener,
                // A kernel may lack IPv6.
                Err(error) if address.is_ipv6() && error.kind() != ErrorKind::AddrInUse => continue,
                Err(error) => return Err(format!("can't listen on {address}: {error}").into()),
            };
            let task = accept(listener, address, self.tls.clone(), self.table.clone());
            self.open.insert(address, tokio::spawn(task));
        }
        Ok(())
    }
}

async fn accept(
    listener: TcpListener,
    own: SocketAddr,
    tls: TlsAcceptor,
    table: watch::Receiver<Arc<Table>>,
) {
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            // Out of descriptors, for now.
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let caller = Caller { address: peer.ip(), secure: own.port() == 443, table: table.clone() };
        match table.borrow().published.get(&own).cloned() {
            Some(forward) => tokio::spawn(published::pass(stream, caller, forward)),
            None if caller.secure => tokio::spawn(converse_securely(stream, caller, tls.clone())),
            None => tokio::spawn(converse(stream, caller)),
        };
    }
}

async fn converse_securely(stream: TcpStream, caller: Caller, tls: TlsAcceptor) {
    match tls.accept(stream).await {
        Ok(stream) => converse(stream, caller).await,
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            let name = caller.name().unwrap_or("the test".into());
            eprintln!("gateway: TLS with {name} failed: {error}");
        }
        Err(_) => {}
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, caller: Caller) {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().preserve_header_case(true).http2().max_header_list_size(HEADER_BYTES);
    let service = service_fn(move |request| caller.clone().handle(request));
    // A caller may hang up whenever it likes.
    let _ = builder.serve_connection_with_upgrades(TokioIo::new(stream), service).await;
}
