//! Passes one request on, over a connection of its own. Bodies stream in both directions.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use forkspec_gateway::{Result, Route, Table};
use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::{http1, http2};
use hyper::header::{CONNECTION, CONTENT_TYPE, HOST, HeaderValue, UPGRADE};
use hyper::{Request, Response, StatusCode, Version};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;
use tokio::sync::watch;

use crate::headers;

type Body = Either<Incoming, Full<Bytes>>;

static TURN: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone)]
pub struct Caller {
    pub address: IpAddr,
    pub secure: bool,
    pub table: watch::Receiver<Arc<Table>>,
}

impl Caller {
    /// Nothing for the test and its browser.
    pub fn name(&self) -> Option<String> {
        self.table.borrow().callers.get(&self.address).cloned()
    }

    /// An error breaks the connection, which is how a caller meets a cut.
    pub async fn handle(self, request: Request<Incoming>) -> Result<Response<Body>> {
        let from_uri = request.uri().authority().map(|authority| authority.as_str());
        let authority =
            from_uri.or(request.headers().get(HOST).and_then(|host| host.to_str().ok()));
        let authority = authority.unwrap_or_default().to_owned();
        let target =
            request.uri().path_and_query().map_or("/", |target| target.as_str()).to_owned();
        let host = authority.split(':').next().unwrap_or_default();
        let turn = || TURN.fetch_add(1, Ordering::Relaxed);
        let route = self.table.borrow().route(host, &target, turn).cloned();
        let Some(route) = route else {
            let reason = format!("no route leads to {host}{}", request.uri().path());
            return refuse(StatusCode::NOT_FOUND, reason);
        };
        if self.table.borrow().is_apart(self.address, &route.owner) {
            let caller = self.name().unwrap_or_default();
            eprintln!("gateway: {caller:?} shares no network with {:?}", route.owner);
            return Err("they share no network".into());
        }
        let passed = tokio::select! {
            biased;
            () = self.cut_from(route.owner.clone()) => return Err("the network is cut".into()),
            passed = self.pass(request, &route, &authority, &target) => passed,
        };
        passed.map(|response| response.map(Either::Left)).or_else(|error| {
            let (owner, port) = (&route.owner, route.upstream.port());
            refuse(
                StatusCode::BAD_GATEWAY,
                format!("{host} leads to {owner:?} on port {port}, which gave no answer: {error}"),
            )
        })
    }

    async fn pass(
        &self,
        mut request: Request<Incoming>,
        route: &Route,
        authority: &str,
        target: &str,
    ) -> Result<Response<Incoming>> {
        // A fake's handler takes no upgrades, and h2c is between the caller and the gateway.
        let upgrade =
            request.headers().get(UPGRADE).filter(|to| !route.is_fake && *to != "h2c").cloned();
        let kind = request.headers().get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
        let is_grpc = kind == b"application/grpc" || kind.starts_with(b"application/grpc+");
        let is_grpc = is_grpc && request.version() == Version::HTTP_2 && !route.is_fake;
        self.rewrite_headers(&mut request, route, authority, target)?;
        let rest = route.below(target).filter(|_| route.strip_path).unwrap_or(target);
        let target =
            if rest.starts_with(['/', '*']) { rest.to_owned() } else { format!("/{rest}") };

        let stream = TcpStream::connect(route.upstream).await?;
        stream.set_nodelay(true)?;
        if is_grpc {
            *request.uri_mut() = format!("http://{authority}{target}").parse()?;
            let (mut sender, connection) =
                http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
            self.until_cut(route, connection);
            return Ok(sender.send_request(request).await?);
        }

        *request.uri_mut() = target.parse()?;
        *request.version_mut() = Version::HTTP_11;
        headers::set(request.headers_mut(), "host", authority)?;
        let caller_side = hyper::upgrade::on(&mut request);
        if let Some(upgrade) = upgrade {
            request.headers_mut().insert(UPGRADE, upgrade);
            request.headers_mut().insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        }
        let mut builder = http1::Builder::new();
        builder.preserve_header_case(true).title_case_headers(true);
        let (mut sender, connection) = builder.handshake(TokioIo::new(stream)).await?;
        self.until_cut(route, connection.with_upgrades());
        let mut response = sender.send_request(request).await?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let service_side = hyper::upgrade::on(&mut response);
            self.until_cut(route, async {
                let (mut a, mut b) =
                    (TokioIo::new(caller_side.await?), TokioIo::new(service_side.await?));
                Result::Ok(tokio::io::copy_bidirectional(&mut a, &mut b).await?)
            });
        } else {
            headers::remove_hop_by_hop(response.headers_mut());
            // An HTTP/1.0 service must not cost the caller its kept-alive connection.
            *response.version_mut() = Version::HTTP_11;
        }
        Ok(response)
    }

    fn rewrite_headers(
        &self,
        request: &mut Request<Incoming>,
        route: &Route,
        authority: &str,
        target: &str,
    ) -> Result<()> {
        let (scheme, port) = if self.secure { ("https", "443") } else { ("http", "80") };
        let all = request.headers_mut();
        headers::remove_hop_by_hop(all);
        headers::join_cookies(all)?;
        if route.is_fake {
            all.remove(headers::CALLER);
            headers::set(all, headers::FAKE, &route.owner)?;
            headers::set(all, headers::URL, &format!("{scheme}://{authority}{target}"))?;
            return self.name().map_or(Ok(()), |name| headers::set(all, headers::CALLER, &name));
        }
        let address = self.address.to_string();
        let hop = format!("for={address};host=\"{authority}\";proto={scheme}");
        let port = authority.split_once(':').map_or(port, |(_, port)| port);
        headers::extend(all, "x-forwarded-for", &address)?;
        headers::extend(all, "forwarded", &hop)?;
        headers::set(all, "x-forwarded-host", authority)?;
        headers::set(all, "x-forwarded-proto", scheme)?;
        headers::set(all, "x-forwarded-port", port)
    }

    pub async fn cut_from(&self, owner: String) {
        let _ = self.table.clone().wait_for(|table| table.is_cut(self.address, &owner)).await;
    }

    /// Runs a connection in the background.
    fn until_cut(&self, route: &Route, work: impl Future + Send + 'static) {
        let (caller, owner) = (self.clone(), route.owner.clone());
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = caller.cut_from(owner) => {}
                _ = work => {}
            }
        });
    }
}

/// The reason also goes to the test's output, since the caller may not show it.
fn refuse(status: StatusCode, reason: String) -> Result<Response<Body>> {
    eprintln!("gateway: {reason}");
    let response = Response::builder().status(status).header(CONTENT_TYPE, "text/plain");
    Ok(response.body(Either::Right(format!("forkspec gateway: {reason}\n").into()))?)
}
