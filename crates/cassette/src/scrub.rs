//! Takes all that a recording has learnt out of its calls, and out of the cassette's earlier ones.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use forkspec_model::Result;
use forkspec_model::fake::Matching;
use forkspec_secret::replace::Replacer;

use crate::cassette::{Call, Cassette};
use crate::fields::Ranking;
use crate::json::replace_in_body;
use crate::mark::{self, FULL_CHECK};
use crate::matching::{identity, normalize};
use crate::message::{Headers, Request, Response};
use crate::sent::{Marker, Sent};

/// The check of a value whose rival is not known. One pair in 256 can't be told apart by it.
const BLIND_CHECK: usize = 2;

/// A call as the sandbox sent and saw it, and how often it had made that request before.
pub type Exchange = (u32, Request, Response);
type Identity = Vec<Vec<u8>>;

pub struct Scrubber<'a> {
    /// Of declared secrets and tokens.
    hider: Replacer,
    sent: &'a Sent,
    rank: Ranking<'a>,
    matching: &'a Matching,
    /// By the length of their checks.
    markers: [OnceCell<Marker<'a>>; FULL_CHECK],
}

impl<'a> Scrubber<'a> {
    pub fn new(hider: Replacer, sent: &'a Sent, rank: Ranking<'a>, matching: &'a Matching) -> Self {
        Self { hider, sent, rank, matching, markers: Default::default() }
    }

    fn marker(&self, digits: usize) -> &Marker<'a> {
        self.markers[digits].get_or_init(|| self.sent.marker(self.rank, digits))
    }

    /// A request as it is stored. `digits` is the length of the checks of values that could be guessed.
    fn request(&self, request: &Request, digits: usize) -> Result<Request> {
        let Request { method, url, headers, body } = normalize(request, self.matching);
        let hidden = Request {
            method,
            url: String::from_utf8_lossy(&self.hider.replace(url.as_bytes())?).into(),
            headers: hide_in_headers(&self.hider, &headers)?,
            body: replace_in_body(&self.hider, &body)?,
        };
        self.marker(digits).request(&hidden)
    }

    /// Equal for rivals: requests that differ only in credentials that could be guessed.
    pub fn rivalry(&self, request: &Request) -> Result<Identity> {
        let parts = identity(&self.request(request, 0)?, self.matching);
        Ok(parts.iter().map(|part| mark::reduce(part, FULL_CHECK)).collect())
    }

    /// Gives the new calls as they are stored. An old one is changed only if it holds a credential.
    pub fn scrub(&self, new: &[Exchange], cassette: &mut Cassette) -> Result<Vec<Exchange>> {
        let old: Vec<_> = cassette.calls.iter().map(Call::request).collect();
        let digits = self.check_lengths(new, &old, cassette)?;
        let marker = self.marker(0);
        let hide = |request: &Request, response: &Response| -> Result<_> {
            let digits = match digits.is_empty() {
                true => 0,
                false => digits.get(&self.rivalry(request)?).copied().unwrap_or(0),
            };
            let request = self.request(request, digits)?;
            let response = marker.response(&hide_in_response(&self.hider, response)?, &request)?;
            Ok((request, response))
        };
        for (call, request) in cassette.calls.iter_mut().zip(&old) {
            let response = call.response();
            let hidden = hide(request, &response)?;
            let is_same = hidden.0.parts().eq(normalize(request, self.matching).parts())
                && hidden.1.parts().eq(response.parts());
            if !is_same {
                *call = Call::new(&hidden.0, &hidden.1, self.matching);
            }
        }
        let scrub = |(position, request, response): &Exchange| {
            hide(request, response).map(|(request, response)| (*position, request, response))
        };
        new.iter().map(scrub).collect()
    }

    /// A check gives away a little of a password, so only rivals get one, as short as tells them apart.
    fn check_lengths(
        &self,
        new: &[Exchange],
        old: &[Request],
        cassette: &Cassette,
    ) -> Result<HashMap<Identity, usize>> {
        let mut lengths = HashMap::new();
        if self.sent.is_empty() {
            return Ok(lengths);
        }
        let mut rivals = HashMap::<_, Vec<&Request>>::new();
        // Of the old calls whose values are gone: the first status, and the longest check.
        let mut marked = HashMap::new();
        for (request, call) in old.iter().zip(&cassette.calls) {
            let checks = request.parts().flat_map(mark::all).map(|(_, check)| check.len());
            match checks.filter(|&length| length < FULL_CHECK).max() {
                Some(length) => {
                    let known = marked.entry(self.rivalry(request)?).or_insert((call.status(), 0));
                    known.1 = length.max(known.1);
                }
                None => rivals.entry(self.rivalry(request)?).or_default().push(request),
            }
        }
        for (position, request, response) in new {
            let rivalry = self.rivalry(request)?;
            let group = rivals.entry(rivalry.clone()).or_default();
            group.push(request);
            if let Some(&(status, length)) = marked.get(&rivalry) {
                // Another answer to what looks like the same request may be to another password.
                let is_other = length == 0 && *position == 0 && status != response.status;
                let least = lengths.entry(rivalry).or_insert(length);
                *least = if is_other { BLIND_CHECK } else { *least };
            }
        }
        for (rivalry, group) in rivals.into_iter().filter(|(_, group)| group.len() > 1) {
            let kinds = |digits| -> Result<_> {
                let stored = group.iter().map(|request| self.request(request, digits));
                let identities = stored.map(|stored| Ok(identity(&stored?, self.matching)));
                Ok(identities.collect::<Result<HashSet<_>>>()?.len())
            };
            let (all, digits) = (kinds(FULL_CHECK - 1)?, lengths.entry(rivalry).or_insert(0));
            while kinds(*digits)? < all {
                *digits += 1;
            }
        }
        Ok(lengths)
    }
}

pub fn hide_in_response(hider: &Replacer, response: &Response) -> Result<Response> {
    let headers = hide_in_headers(hider, &response.headers)?;
    Ok(Response { status: response.status, headers, body: replace_in_body(hider, &response.body)? })
}

/// A header whose very name holds a secret is dropped: a placeholder needn't be a valid name.
fn hide_in_headers(hider: &Replacer, headers: &Headers) -> Result<Headers> {
    let kept = headers.iter().filter(|(name, _)| !hider.finds(name.as_bytes()));
    kept.map(|(name, value)| Ok((name.clone(), hider.replace(value)?))).collect()
}
