//! One fake's recording: what goes out for it, and what may come back. Nothing here does I/O.

use forkspec_model::fake::{Fake, Replay};
use forkspec_model::{Problem, Result};
use forkspec_secret::replace::{Replacer, Swap};

use crate::cassette::{Call, Cassette};
use crate::headers;
use crate::insert::insert;
use crate::json::replace_in_body;
use crate::matching::identity;
use crate::message::{Headers, Request, Response};
use crate::secrets::Secrets;
use crate::target::Server;
use crate::tokens::{self, Issuer, Tokens};

pub struct Take {
    pub fake: Fake,
    pub replay: Replay,
    own: Vec<Swap>,
    /// Other fakes' secrets are never put in, but they are taken out.
    others: Vec<Swap>,
    tokens: Tokens,
    /// As the sandbox sent and saw them, each with its position.
    calls: Vec<(u32, Request, Response)>,
    /// The calls of earlier recordings.
    old: Cassette,
}

enum Speaker<'a> {
    App,
    /// In its reply to this request.
    Upstream(u32, &'a Request),
}

impl Take {
    pub fn new(
        fake: &Fake,
        replay: &Replay,
        fakes: &[Fake],
        secrets: &Secrets,
        old: Cassette,
    ) -> Result<Self> {
        let others = fakes.iter().filter(|other| other.key != fake.key);
        Ok(Self {
            fake: fake.clone(),
            replay: replay.clone(),
            own: secrets.swaps(fake),
            others: others.flat_map(|other| secrets.swaps(other)).collect(),
            tokens: Tokens::new(&replay.tokens)?,
            calls: Vec::new(),
            old,
        })
    }

    pub fn hider(&self) -> Replacer {
        Replacer::hiding(self.secrets().chain(&self.tokens.swaps))
    }

    fn secrets(&self) -> impl Iterator<Item = &Swap> {
        self.own.iter().chain(&self.others)
    }

    /// The request that `server` gets, for `path`.
    pub fn prepare(&mut self, asked: &Request, server: &Server, path: String) -> Result<Request> {
        let secrets = Replacer::hiding(self.secrets());
        if asked.parts().any(|part| secrets.finds(part)) {
            return Err(Problem::new(
                "the request holds a real secret, so the sandbox has it already",
            )
            .help("give the app only the placeholder, and then run `forkspec cache clean`"));
        }
        self.notice_used_tokens(asked)?;

        let headers = headers::outgoing(&asked.method, &asked.headers);
        let plain = Request { url: path, headers, ..asked.clone() };
        let real = insert(&plain, &Replacer::revealing(self.own.iter().chain(&self.tokens.swaps)))?;
        if !server.secure && !server.loopback && !real.parts().eq(plain.parts()) {
            return Err(Problem::new(format!("a secret would go to {} unencrypted", server.base))
                .help("have the app call it with https, or name an https server with --upstream"));
        }
        Ok(real)
    }

    /// The reply as the sandbox may see it. `sent` is what [`Self::prepare`] gave for `asked`.
    pub fn accept(
        &mut self,
        position: u32,
        asked: Request,
        sent: &Request,
        reply: &Response,
    ) -> Result<Response> {
        for found in self.tokens.find(&reply.headers, &[&reply.body]) {
            if self.secrets().chain(&self.tokens.swaps).any(|swap| swap.real == found.value) {
                continue;
            }
            let value = Replacer::new([(&found.value[..], "")]);
            let is_the_apps = sent.parts().any(|part| value.finds(part))
                || match self.first_to_say(&value) {
                    Some(speaker) => matches!(speaker, Speaker::App),
                    None => self.old.is_first_in_a_request(&value),
                };
            if !is_the_apps {
                let issuer = self.issuer(position, &asked)?;
                self.tokens.add(found, &issuer);
            }
        }
        let stale = Replacer::new([(tokens::PREFIX, "")]);
        if matches!(reply.status, 400 | 401 | 403) && sent.parts().any(|part| stale.finds(part)) {
            return Err(Problem::new(format!(
                "it got a {} for a token that was replayed from the cassette and is not real",
                reply.status
            ))
            .help("make the call that issues the token in this same recording"));
        }
        let headers = headers::incoming(&asked.method, &reply.headers);
        let seen = hide_in_response(&self.hider(), &Response { headers, ..reply.clone() })?;
        self.calls.push((position, asked, seen.clone()));
        Ok(seen)
    }

    /// A token under a name that we don't know shows itself when it is used as a credential. The
    /// sandbox has seen it by then, but the cassette needn't.
    fn notice_used_tokens(&mut self, asked: &Request) -> Result<()> {
        for found in self.tokens.find(&asked.headers, &[asked.url.as_bytes(), &asked.body]) {
            let is_it =
                |swap: &Swap| found.value.contains(&swap.placeholder) || found.value == swap.real;
            if self.secrets().chain(&self.tokens.swaps).any(is_it) {
                continue;
            }
            let value = Replacer::new([(&found.value[..], "")]);
            if let Some(Speaker::Upstream(position, request)) = self.first_to_say(&value) {
                let issuer = self.issuer(position, request)?;
                self.tokens.add(found, &issuer);
            }
        }
        Ok(())
    }

    fn first_to_say(&self, value: &Replacer) -> Option<Speaker<'_>> {
        self.calls.iter().find_map(|(position, request, response)| {
            if request.parts().any(|part| value.finds(part)) {
                return Some(Speaker::App);
            }
            let in_response = response.parts().any(|part| value.finds(part));
            in_response.then_some(Speaker::Upstream(*position, request))
        })
    }

    /// The request is scrubbed first, so that no placeholder is a hash of a secret.
    fn issuer(&self, position: u32, request: &Request) -> Result<Issuer> {
        let request = hide_in_request(&self.hider(), request)?;
        Ok(Issuer { identity: identity(&request, &self.replay.matching), position })
    }

    /// The calls with their positions, scrubbed once more of all that `hider` knows by now.
    pub fn calls(&self, hider: &Replacer) -> Result<Vec<(u32, Call)>> {
        let call = |(position, request, response): &(u32, Request, Response)| {
            let request = hide_in_request(hider, request)?;
            let response = hide_in_response(hider, response)?;
            Ok((*position, Call::new(&request, &response, &self.replay.matching)))
        };
        self.calls.iter().map(call).collect()
    }
}

fn hide_in_request(hider: &Replacer, request: &Request) -> Result<Request> {
    Ok(Request {
        method: request.method.clone(),
        url: String::from_utf8_lossy(&hider.replace(request.url.as_bytes())?).into(),
        headers: hide_in_headers(hider, &request.headers)?,
        body: replace_in_body(hider, &request.body)?,
    })
}

fn hide_in_response(hider: &Replacer, response: &Response) -> Result<Response> {
    let headers = hide_in_headers(hider, &response.headers)?;
    Ok(Response { status: response.status, headers, body: replace_in_body(hider, &response.body)? })
}

/// A header whose very name holds a secret is dropped: a placeholder needn't be a valid name.
fn hide_in_headers(hider: &Replacer, headers: &Headers) -> Result<Headers> {
    let kept = headers.iter().filter(|(name, _)| !hider.finds(name.as_bytes()));
    kept.map(|(name, value)| Ok((name.clone(), hider.replace(value)?))).collect()
}

#[cfg(test)]
mod tests;
