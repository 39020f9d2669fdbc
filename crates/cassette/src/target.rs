//! Decides where a call goes. The sandbox's word for it is not trusted.

use std::net::IpAddr;

use forkspec_model::fake::Fake;
use forkspec_model::{Problem, Result, problem};
use ureq::http::Uri;

/// A server, as the beginning of a URL with no slash at its end.
#[derive(Clone)]
pub struct Server {
    pub base: String,
    pub secure: bool,
    pub loopback: bool,
}

/// The servers that `--upstream` puts in the place of hostnames.
pub struct Targets(Vec<(String, Server)>);

impl Targets {
    pub fn read(entries: &[String], fakes: &[Fake]) -> Result<Self> {
        let replaying = fakes.iter().filter(|fake| fake.replay.is_some());
        let known: Vec<_> =
            replaying.flat_map(|fake| &fake.hostnames).map(String::as_str).collect();
        let mut targets: Vec<(String, Server)> = Vec::new();
        for entry in entries {
            let parsed = entry.split_once('=').and_then(|(name, url)| Some((name, parse(url)?)));
            let Some((name, uri)) = parsed.filter(|(_, uri)| uri.query().is_none()) else {
                return Err(Problem::new(
                    "--upstream needs a hostname and a URL with no user or query",
                )
                .help("write it as --upstream api.example.com=https://staging.example.com"));
            };
            let name = name.to_lowercase();
            if !known.iter().any(|pattern| covers(pattern, &name)) {
                let help = match known.is_empty() {
                    true => "add a replayFake to the environment's fakes".into(),
                    false => format!("their hostnames are {}", known.join(", ")),
                };
                return Err(problem!("--upstream: no replayFake answers at {name}").help(help));
            }
            if targets.iter().any(|(other, _)| *other == name) {
                return Err(problem!("--upstream: {name} is given twice").help("keep one"));
            }
            targets.push((name, server(&uri, uri.path().trim_end_matches('/'))));
        }
        // The most exact name wins.
        targets.sort_by_key(|(name, _)| (name.starts_with('*'), usize::MAX - name.len()));
        Ok(Self(targets))
    }

    /// The server for a fake's call, and the path and query to ask it for.
    pub fn find(&self, fake: &Fake, url: &str) -> Result<(Server, String)> {
        let uri = parse(url).ok_or_else(|| {
            Problem::new("the URL is not valid")
                .help("it must be http or https, with no user in it")
        })?;
        let host = uri.host().unwrap_or_default().to_lowercase();
        let host = host.strip_suffix('.').unwrap_or(&host);
        let is_name =
            host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        if !is_name || !fake.hostnames.iter().any(|pattern| covers(pattern, host)) {
            return Err(problem!("{host} is not one of the fake's hostnames")
                .help(format!("its hostnames are {}", fake.hostnames.join(", "))));
        }
        let server = match self.0.iter().find(|(pattern, _)| covers(pattern, host)) {
            Some((_, server)) => server.clone(),
            None if host.parse::<IpAddr>().is_ok()
                || host.rsplit('.').next() == Some("localhost") =>
            {
                return Err(problem!("{host} is an address, not a service's name")
                    .help("to record from a server on this machine, name it with --upstream"));
            }
            None => server(&uri, ""),
        };
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        Ok((server, format!("{}{query}", uri.path())))
    }
}

fn parse(url: &str) -> Option<Uri> {
    let uri: Uri = url.parse().ok()?;
    let authority = uri.authority()?;
    let after_host = authority.as_str().strip_prefix(authority.host())?;
    let plain =
        !authority.as_str().contains('@') && (after_host.is_empty() || uri.port().is_some());
    (plain && !authority.host().is_empty() && matches!(uri.scheme_str()?, "http" | "https"))
        .then_some(uri)
}

fn server(uri: &Uri, prefix: &str) -> Server {
    let (scheme, host) = (uri.scheme_str().unwrap_or_default(), uri.host().unwrap_or_default());
    let port = uri.port_u16().map(|port| format!(":{port}")).unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    Server {
        base: format!("{scheme}://{host}{port}{prefix}"),
        secure: scheme == "https",
        loopback: host == "localhost" || address.is_ok_and(|address| address.is_loopback()),
    }
}

fn covers(pattern: &str, host: &str) -> bool {
    match pattern.strip_prefix("*.") {
        Some(parent) => {
            host.strip_suffix(parent).is_some_and(|rest| rest.len() > 1 && rest.ends_with('.'))
        }
        None => pattern == host,
    }
}
