//! Connects to an allowed host from the machine's own network.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use forkspec_model::{Context, Problem, Result, problem};
use forkspec_toolbox::network::proxies;
use ureq::{Proxy, ProxyProtocol};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const PROXY_LIMIT: Duration = Duration::from_secs(30);
const LONGEST_HEAD: usize = 64 << 10;
/// Clouds' metadata services that are not link-local.
const METADATA: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
];

/// `listed` is the address that the suite gives for the name.
pub fn dial(hostname: &str, port: u16, listed: Option<IpAddr>) -> Result<TcpStream> {
    if let Some(address) = listed {
        return connect(&[(address, port).into()]).context(format!("{address} gave no answer"));
    }
    // What is checked is what is connected to, so a second answer can't differ.
    let found = (hostname, port).to_socket_addrs().map(Vec::from_iter);
    if let Some(address) = found.iter().flatten().map(SocketAddr::ip).find(|it| is_local(*it)) {
        let entry =
            format!("{{ hostname: {hostname:?}, ports: [{port}], address: \"{address}\" }}");
        return Err(problem!("it leads to {address}, which is this machine's own or link-local")
            .help(format!("if that is meant, list it in allowedHosts as {entry}")));
    }
    if let Some(proxy) = proxy_for(hostname, port)? {
        return tunnel(&proxy, &format!("{hostname}:{port}"));
    }
    found.and_then(|found| connect(&found)).map_err(|error| {
        problem!("{error}")
            .help("check that this machine reaches it, and https_proxy if it needs one")
    })
}

fn is_local(address: IpAddr) -> bool {
    let address = address.to_canonical();
    let is_near = match address {
        IpAddr::V4(it) => it.is_link_local() || it.octets()[0] == 0,
        IpAddr::V6(it) => it.is_unicast_link_local() || it.is_unspecified(),
    };
    is_near || address.is_loopback() || METADATA.contains(&address)
}

fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let none = Err(io::Error::other("it has no address"));
    let next =
        |last: io::Result<_>, it| last.or_else(|_| TcpStream::connect_timeout(it, CONNECT_LIMIT));
    addresses.iter().fold(none, next)
}

/// No message repeats the variable, which may hold a password.
fn proxy_for(hostname: &str, port: u16) -> Result<Option<Proxy>> {
    let all = proxies();
    let value = |wanted: &str| {
        let (_, value) = all.iter().find(|(name, _)| name == wanted)?;
        Some(value.to_string_lossy()).filter(|value| !value.is_empty())
    };
    let name = if port == 80 { "http_proxy" } else { "https_proxy" };
    let is_direct = value("no_proxy").is_some_and(|list| is_exempt(&list, hostname, port));
    let Some(url) = value(name).filter(|_| !is_direct) else { return Ok(None) };
    match Proxy::new(&url) {
        Ok(proxy) if proxy.protocol() == ProxyProtocol::Http => Ok(Some(proxy)),
        _ => Err(problem!("{name} is not the URL of a plain HTTP proxy")
            .help("write it like http://proxy.example.com:3128, or add the host to no_proxy")),
    }
}

/// As in curl, a name in `no_proxy` stands for those below it too.
fn is_exempt(list: &str, hostname: &str, port: u16) -> bool {
    list.to_lowercase().split([',', ' ']).any(|entry| {
        let domain = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry);
        let domain = domain.trim_start_matches(['*', '.']);
        entry == "*"
            || (!domain.is_empty() && format!(".{hostname}").ends_with(&format!(".{domain}")))
    })
}

fn tunnel(proxy: &Proxy, target: &str) -> Result<TcpStream> {
    let login = proxy.username().map(|user| {
        let pair = format!("{user}:{}", proxy.password().unwrap_or_default());
        format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(pair))
    });
    let login = login.unwrap_or_default();
    let ask = || -> io::Result<_> {
        let address = (proxy.host().trim_matches(['[', ']']), proxy.port());
        let mut stream = connect(&Vec::from_iter(address.to_socket_addrs()?))?;
        stream.set_read_timeout(Some(PROXY_LIMIT))?;
        let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{login}\r\n");
        stream.write_all(request.as_bytes())?;
        // A byte at a time, since the host's own greeting may follow at once.
        let (mut head, mut byte) = (Vec::new(), [0]);
        while !head.ends_with(b"\r\n\r\n") && head.len() < LONGEST_HEAD {
            stream.read_exact(&mut byte)?;
            head.extend(byte);
        }
        stream.set_read_timeout(None)?;
        Ok((stream, String::from_utf8_lossy(&head).into_owned()))
    };
    let (stream, head) = ask().context("the proxy gave no answer")?;
    let help = "check the proxy's login and rules, or add the host to no_proxy";
    match head.split_whitespace().nth(1).and_then(|status| status.parse::<u16>().ok()) {
        Some(200..=299) => Ok(stream),
        Some(status) => Err(problem!("the proxy answered {status}").help(help)),
        None => Err(Problem::new("the proxy's answer is not HTTP").help(help)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_machines_own_addresses_are_known_in_every_spelling() {
        let all =
            |list: &str| Vec::from_iter(list.split(' ').map(|it| is_local(it.parse().unwrap())));
        let local = all("127.9.0.1 0.0.0.0 169.254.0.9 ::1 :: ::ffff:127.0.0.1 fe80::1");
        assert!(local.iter().all(|it| *it), "{local:?}");
        assert_eq!(all("192.0.2.1 10.0.0.1 2001:db8::1"), [false; 3]);
    }

    #[test]
    fn no_proxy_has_names_domains_and_ports() {
        let list = "A.test, .b.test,*.c.test,d.test:8443,";
        for name in ["a.test", "x.a.test", "b.test", "x.c.test"] {
            assert!(is_exempt(list, name, 443), "{name}");
        }
        assert!(!is_exempt(list, "xa.test", 443) && !is_exempt(list, "d.test", 443));
        assert!(is_exempt(list, "d.test", 8443) && is_exempt("*", "e.test", 443));
    }
}
