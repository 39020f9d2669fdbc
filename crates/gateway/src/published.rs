//! Passes a connection to a published port on, byte for byte.

use std::time::Duration;

use forkspec_gateway::Forward;
use tokio::net::TcpStream;

use crate::proxy::Caller;

/// As with Docker's proxy, a caller learns only after it has connected that nothing listens.
pub async fn pass(mut stream: TcpStream, caller: Caller, Forward { owner, upstream }: Forward) {
    if caller.name().is_some_and(|name| caller.table.borrow().enclosed.contains(&name)) {
        return reset(&stream);
    }
    let relay = async {
        let mut service = TcpStream::connect(&upstream[..]).await.inspect_err(|error| {
            let port = stream.local_addr().map_or(0, |own| own.port());
            let target = upstream[0].port();
            eprintln!("gateway: port {port} leads to {owner:?} on port {target}, which gave no answer: {error}");
        })?;
        service.set_nodelay(true)?;
        tokio::io::copy_bidirectional(&mut stream, &mut service)
            .await
            .inspect_err(|_| reset(&service))
    };
    let is_whole = tokio::select! {
        biased;
        () = caller.cut_from(owner.clone()) => false,
        passed = relay => passed.is_ok(),
    };
    if !is_whole {
        reset(&stream);
    }
}

/// It will end with a reset, since an orderly end could pass for a whole answer.
fn reset(stream: &TcpStream) {
    #[allow(deprecated, reason = "with no time to linger, closing doesn't block")]
    let _ = stream.set_linger(Some(Duration::ZERO));
}
