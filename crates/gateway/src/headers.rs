//! What changes in a message's headers on its way through.

use forkspec_gateway::Result;
use hyper::HeaderMap;
use hyper::header::{CONNECTION, COOKIE, HeaderValue, UPGRADE};

/// The fakes' server trusts these, so no caller may set them.
pub const FAKE: &str = "x-forkspec-fake";
pub const URL: &str = "x-forkspec-url";
pub const CALLER: &str = "x-forkspec-caller";

pub fn set(headers: &mut HeaderMap, name: &'static str, value: &str) -> Result<()> {
    headers.insert(name, HeaderValue::from_bytes(value.as_bytes())?);
    Ok(())
}

/// Each proxy on the way adds to such a list.
pub fn extend(headers: &mut HeaderMap, name: &'static str, value: &str) -> Result<()> {
    let earlier = headers.get_all(name).iter().filter_map(|value| value.to_str().ok());
    let list = earlier.chain([value]).collect::<Vec<_>>().join(", ");
    set(headers, name, &list)
}

/// HTTP/2 may split the cookies over many headers, and HTTP/1.1 may not.
pub fn join_cookies(headers: &mut HeaderMap) -> Result<()> {
    let cookies: Vec<_> = headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes).collect();
    if cookies.len() > 1 {
        headers.insert(COOKIE, HeaderValue::from_bytes(&cookies.join(&b"; "[..]))?);
    }
    Ok(())
}

/// Those that are about one connection rather than about the message.
pub fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let listed = headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let listed: Vec<String> =
        listed.flat_map(|list| list.split(',')).map(|name| name.trim().into()).collect();
    let always =
        [CONNECTION.as_str(), UPGRADE.as_str(), "keep-alive", "proxy-connection", "http2-settings"];
    for name in listed.iter().map(String::as_str).chain(always) {
        headers.remove(name);
    }
}
