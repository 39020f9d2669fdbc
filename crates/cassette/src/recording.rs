//! One fake's recording: what goes out for it, and what may come back. Nothing here does I/O.

use forkspec_model::fake::{Fake, Replay};
use forkspec_model::{Problem, Result, problem};
use forkspec_secret::replace::{Replacer, Swap};

use crate::cassette::{Call, Cassette};
use crate::fields::{self, Field};
use crate::insert::insert;
use crate::message::{Request, Response};
use crate::names::{self, Rank};
use crate::scrub::{Exchange, Scrubber, hide_in_response};
use crate::secrets::FakeSecrets;
use crate::sent::Sent;
use crate::target::Server;
use crate::tokens::{self, FoundToken, Issuer, Tokens};
use crate::{headers, limits, mark, summary};

pub struct FakeRecording {
    pub fake: Fake,
    pub replay: Replay,
    own: Vec<Swap>,
    /// Other fakes' secrets are never put in, but they are taken out.
    others: Vec<Swap>,
    tokens: Tokens,
    /// For each token, the call that issued it and its name.
    issued: Vec<(usize, String)>,
    sent: Sent,
    calls: Vec<Exchange>,
    /// The calls of earlier recordings.
    old: Cassette,
}

impl FakeRecording {
    pub fn new(
        fake: &Fake,
        replay: &Replay,
        fakes: &[Fake],
        secrets: &FakeSecrets,
        old: Cassette,
    ) -> Self {
        let others = fakes.iter().filter(|other| other.key != fake.key);
        Self {
            fake: fake.clone(),
            replay: replay.clone(),
            own: secrets.swaps(fake),
            others: others.flat_map(|other| secrets.swaps(other)).collect(),
            tokens: Tokens::new(&replay.tokens),
            issued: Vec::new(),
            sent: Sent::default(),
            calls: Vec::new(),
            old,
        }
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
        self.notice_sent_credentials(asked);

        let headers = headers::outgoing(&asked.method, &asked.headers);
        let plain = Request { url: path, headers, ..asked.clone() };
        let real = insert(&plain, &Replacer::revealing(self.own.iter().chain(&self.tokens.swaps)))?;
        if !server.secure && !server.loopback && !real.parts().eq(plain.parts()) {
            return Err(problem!("a secret would go to {} unencrypted", server.base)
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
        limits::check_size(&self.replay.cassette, "would be", reply.body.len() as u64)?;
        self.notice_issued_tokens(position, &asked, sent, reply)?;
        let stale = Replacer::new([(tokens::PREFIX, "")]);
        if matches!(reply.status, 400 | 401 | 403) && sent.parts().any(|part| stale.finds(part)) {
            return Err(problem!(
                "it got a {} for a token that was replayed from the cassette and is not real",
                reply.status
            )
            .help("make the call that issues the token in this same recording"));
        }
        let headers = headers::incoming(&asked.method, &reply.headers);
        let seen = hide_in_response(&self.hider(), &Response { headers, ..reply.clone() })?;
        self.calls.push((position, asked, seen.clone()));
        Ok(seen)
    }

    fn notice_issued_tokens(
        &mut self,
        position: u32,
        asked: &Request,
        sent: &Request,
        reply: &Response,
    ) -> Result<()> {
        let mut found = self.tokens.find(&reply.headers, &[&reply.body]);
        found.extend(tokens::bare(asked.path(), &reply.body));
        found
            .retain(|it| !self.secrets().chain(&self.tokens.swaps).any(|own| own.real == it.value));
        let marks = if found.is_empty() { Vec::new() } else { self.old.marks() };
        // The app's own come first, so that no placeholder is a hash of one.
        found.retain(|found| !self.take_as_the_apps(found, sent, &marks));
        if found.is_empty() {
            return Ok(());
        }
        let issuer = self.issuer(position, asked)?;
        found.into_iter().for_each(|found| self.add_token(found, &issuer, self.calls.len()));
        Ok(())
    }

    /// Whether a credential in a reply is one that the app said first. It gets that back as it is.
    fn take_as_the_apps(
        &mut self,
        FoundToken { name, rank, value }: &FoundToken,
        sent: &Request,
        marks: &[(String, String)],
    ) -> bool {
        let finder = Replacer::new([(&value[..], "")]);
        let asking = self.calls.iter().position(|(_, it, _)| it.parts().any(|it| finder.finds(it)));
        let is_said = sent.parts().any(|part| finder.finds(part))
            || asking.is_some_and(|at| self.issuing(&finder, at).is_none())
            || asking.is_none() && self.old.is_first_in_a_request(&finder);
        // An earlier recording has left only a mark of it.
        let (family, check) = (mark::family(name), mark::check(value));
        let fits = |(stem, own): &&(String, String)| {
            let is_alike = stem.starts_with(&family) && !self.sent.has_one_named(name);
            check.starts_with(own) && (own.len() == mark::FULL_CHECK || is_alike)
        };
        let stem = marks.iter().find(fits).map(|(stem, _)| stem.clone());
        let is_own = is_said || stem.is_some();
        let is_credential = *rank > Rank::IfRandom || stem.is_some();
        let is_new = !tokens::is_framed(value) && !self.sent.has_one_that_begins(value);
        if is_own && is_credential && is_new && !self.is_placeholder(value) {
            self.sent.add(name, value, stem, true);
        }
        is_own
    }

    /// A token under a name that we don't know shows itself when it is used as a credential. The
    /// sandbox has seen it by then, but the cassette needn't.
    fn notice_used_tokens(&mut self, asked: &Request) -> Result<()> {
        for found in self.tokens.find(&asked.headers, &[asked.url.as_bytes(), &asked.body]) {
            let is_known = self.tokens.swaps.iter().any(|swap| swap.real == found.value);
            if is_known || self.is_placeholder(&found.value) || self.is_id(found.rank, &found.value)
            {
                continue;
            }
            let value = Replacer::new([(&found.value[..], "")]);
            let is_asked = |(_, request, _): &Exchange| request.parts().any(|it| value.finds(it));
            let asking = self.calls.iter().position(is_asked).unwrap_or(self.calls.len());
            if let Some(call) = self.issuing(&value, asking) {
                let (position, request, _) = &self.calls[call];
                let issuer = self.issuer(*position, request)?;
                self.add_token(found, &issuer, call);
            }
        }
        Ok(())
    }

    fn notice_sent_credentials(&mut self, asked: &Request) {
        let mut sent = std::mem::take(&mut self.sent);
        let hider = self.hider();
        sent.learn(asked, &|name| self.tokens.rank(name), |Field { rank, value, .. }| {
            self.is_placeholder(value) || hider.finds(value.as_bytes()) || self.is_id(*rank, value)
        });
        self.sent = sent;
    }

    fn add_token(&mut self, found: FoundToken, issuer: &Issuer, call: usize) {
        let name = found.name.clone();
        if self.tokens.add(found, issuer) {
            self.issued.push((call, name));
        }
    }

    fn is_placeholder(&self, value: &str) -> bool {
        let swaps = self.secrets().chain(&self.tokens.swaps).map(|swap| &*swap.placeholder);
        let texts = swaps.chain([tokens::PREFIX]).map(|text| (text, ""));
        Replacer::new(texts).finds(value.as_bytes())
    }

    /// Whether a value under a name such as `key` is what a reply gave as an id.
    fn is_id(&self, rank: Rank, value: &str) -> bool {
        let ids = |name: &str| if names::is_id(name) { Rank::Sure } else { Rank::Plain };
        let gave = |(.., response): &Exchange| {
            memchr::memmem::find(&response.body, value.as_bytes()).is_some()
                && fields::find(&response.body, &ids).iter().any(|field| field.value == value)
        };
        rank == Rank::IfRandom && self.calls.iter().any(gave)
    }

    /// The first call before `end` whose reply has the value.
    fn issuing(&self, value: &Replacer, end: usize) -> Option<usize> {
        self.calls[..end].iter().position(|(.., reply)| reply.parts().any(|it| value.finds(it)))
    }

    /// The request is scrubbed first, so that no placeholder is a hash of a secret.
    fn issuer(&self, position: u32, request: &Request) -> Result<Issuer> {
        Ok(Issuer { identity: self.scrubbing(|scrubber| scrubber.rivalry(request))?, position })
    }

    fn scrubbing<T>(&self, work: impl FnOnce(&Scrubber) -> T) -> T {
        let rank = |name: &str| self.tokens.rank(name);
        let (hider, sent, matching) = (self.hider(), &self.sent, &self.replay.matching);
        work(&Scrubber::new(hider, sent, &rank, matching))
    }

    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    /// Adds the calls, scrubbed of all that is known by now, and says what was replaced.
    pub fn add_to(&self, cassette: &mut Cassette) -> Result<Vec<String>> {
        let matching = &self.replay.matching;
        let calls = self.scrubbing(|scrubber| scrubber.scrub(&self.calls, cassette))?;
        let stored =
            calls.iter().map(|(at, request, reply)| (*at, Call::new(request, reply, matching)));
        cassette.merge(stored.collect(), matching);
        Ok(summary::describe(&self.replay, &calls, &self.issued, &self.sent))
    }
}

#[cfg(test)]
mod tests;
