//! The credentials that the app sends although no fake declares them. The sandbox has them already,
//! so they are kept only from the cassette.

use forkspec_model::Result;
use forkspec_secret::replace::{Replacer, SHORTEST};
use forkspec_secret::shape::is_random;
use forkspec_secret::view::unescape;
use indexmap::IndexMap;

use crate::fields::{self, ClaimedRanges, Field, Form, Ranking};
use crate::json::{Json, is_json, replace_in_body};
use crate::mark::{self, FULL_CHECK};
use crate::message::{Headers, Request, Response, header};
use crate::names::{self, Rank, is_word, looks_generated, looks_made_up};

const SWITCHES: [&str; 10] = ["true", "false", "null", "none", "0", "1", "yes", "no", "on", "off"];
/// A random text of this length can't be found from its hash.
const UNGUESSABLE: usize = 20;
/// A shorter word may be in any reply by chance.
const LONG_WORD: usize = 12;
/// A shorter one may even be in the reply to the request that had it.
const ECHOED_WORD: usize = 8;

/// By their values.
#[derive(Default)]
pub struct Sent(IndexMap<String, Credential>);

struct Credential {
    name: String,
    stem: String,
    is_unguessable: bool,
    /// Whether it is replaced wherever it is. A word such as "admin" is only where it is named.
    is_distinctive: bool,
}

/// Replaces what was sent, with checks of a given length for values that could be guessed.
pub struct Marker<'a> {
    sent: &'a Sent,
    rank: Ranking<'a>,
    digits: usize,
    anywhere: Replacer,
}

#[derive(Clone, Copy)]
enum Part<'a> {
    Url,
    Header(&'a str),
    Body { is_form: bool },
}

impl Part<'_> {
    fn body(headers: &Headers, body: &[u8]) -> Self {
        let kind = header(headers, "content-type").unwrap_or_default().to_lowercase();
        // `curl -d` calls everything a form.
        Self::Body { is_form: kind.contains("form-urlencoded") && Json::document(body).is_none() }
    }

    fn fields(self, text: &[u8], rank: Ranking) -> Vec<Field> {
        let mut found = match self {
            Self::Header(name) => return fields::in_header(name, text, rank),
            Self::Url => fields::in_url(text, rank),
            Self::Body { is_form: true } => fields::in_form(text, rank),
            Self::Body { is_form: false } => Vec::new(),
        };
        found.extend(fields::find(text, rank));
        found
    }
}

impl Sent {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The name of the credential that has this stem.
    pub fn name_of(&self, stem: &str) -> Option<&str> {
        self.0.values().find(|known| known.stem == stem).map(|known| &*known.name)
    }

    /// A reply's syntax may seem to end a value early.
    pub fn has_one_that_begins(&self, start: &str) -> bool {
        let plain = |text: &str| text.replace('+', " ");
        self.0.keys().any(|real| plain(real).starts_with(&plain(start)))
    }

    pub fn has_one_named(&self, name: &str) -> bool {
        self.0.values().any(|known| mark::family(&known.name) == mark::family(name))
    }

    /// Notes a request's credentials, but for those that are `exempt`. Headers that the cassette
    /// leaves out count too, since a reply may repeat them.
    pub fn learn(&mut self, request: &Request, rank: Ranking, exempt: impl Fn(&Field) -> bool) {
        let mut parts = vec![(Part::Url, request.url.clone().into_bytes())];
        for (name, value) in &request.headers {
            parts.push((Part::Header(name), fields::decode_basic(value).unwrap_or(value.clone())));
        }
        parts.push((Part::body(&request.headers, &request.body), request.body.clone()));
        for (part, text) in &parts {
            let mut taken = ClaimedRanges::default();
            for field in part.fields(text, rank) {
                if !is_credential(&field) || exempt(&field) {
                    continue;
                }
                if field.form == Form::Encoded || taken.claim(&field.range) {
                    let is_common = is_word(&field.value) && field.value.len() < LONG_WORD;
                    self.add(&field.name, &field.value, None, !is_common);
                }
            }
        }
        for (name, value) in &request.headers {
            let decoded = fields::decode_basic(value).unwrap_or_default();
            if fields::in_header(name, &decoded, rank)
                .iter()
                .any(|it| self.0.contains_key(&it.value))
            {
                let code = String::from_utf8_lossy(&value[b"Basic ".len()..]).trim().to_owned();
                self.add(name, &code, None, true);
                self.0[&code].is_unguessable = false;
            }
        }
        parts.iter().for_each(|(part, text)| self.learn_encoded(*part, text, rank));
    }

    /// A replay can't match inside base64, so a run of it that holds a credential is one as a whole.
    fn learn_encoded(&mut self, part: Part, text: &[u8], rank: Ranking) {
        if self.is_empty() {
            return;
        }
        let replacer = |only_weak: bool| {
            let known = self.0.iter().filter(|(_, it)| !only_weak || !it.is_unguessable);
            Replacer::new(known.filter(|(_, it)| it.is_distinctive).map(|(real, _)| (&**real, "")))
        };
        let (any, weak) = (replacer(false), replacer(true));
        let fields = part.fields(text, rank).into_iter();
        let named: Vec<_> = fields.filter(|field| self.0.contains_key(&field.value)).collect();
        let mut runs = Vec::new();
        for range in fields::base64_runs(text) {
            let run = String::from_utf8_lossy(&unescape(&text[range.clone()])).into_owned();
            let overlaps = |it: &&Field| it.range.start < range.end && range.start < it.range.end;
            let (inner, plain): (Vec<&Field>, Vec<_>) =
                named.iter().filter(overlaps).partition(|field| field.form == Form::Encoded);
            let is_plain =
                || self.0.keys().any(|real| run.to_lowercase().contains(&real.to_lowercase()));
            if plain.is_empty() && (!inner.is_empty() || any.finds(run.as_bytes()) && !is_plain()) {
                let is_weak = inner.iter().any(|field| !self.0[&field.value].is_unguessable);
                runs.push((is_weak || weak.finds(run.as_bytes()), run));
            }
        }
        for (is_weak, run) in runs {
            self.add("base64", &run, None, true);
            self.0[&run].is_unguessable = !is_weak;
        }
    }

    /// `stem` is that of its mark in an earlier recording.
    pub fn add(&mut self, name: &str, value: &str, stem: Option<String>, is_distinctive: bool) {
        let family = mark::family(name);
        let earlier = self.0.values().filter(|known| known.stem.starts_with(&family)).count();
        let mut stems = (earlier + 1..).map(|number| format!("{family}{number}"));
        let stem = stem.or_else(|| stems.find(|stem| self.name_of(stem).is_none()));
        let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
        let is_key = value.contains("PRIVATE KEY-----");
        let is_chosen = names::is_password(name);
        let credential = Credential {
            name: name.into(),
            stem: stem.unwrap_or_default(),
            is_unguessable: is_key || value.len() >= UNGUESSABLE && is_random(value) && !is_chosen,
            is_distinctive: is_distinctive
                && value.trim().len() >= if is_number { 10 } else { SHORTEST },
        };
        self.0.entry(value.into()).or_insert(credential);
    }

    pub fn marker<'a>(&'a self, rank: Ranking<'a>, digits: usize) -> Marker<'a> {
        let marks: Vec<_> =
            self.0.iter().map(|(real, it)| (real, it.mark(real, digits), it)).collect();
        // A value that a mark contains could never be told from its replacement.
        let stands_out = |real: &str| {
            let real = real.trim().to_lowercase();
            marks.iter().all(|(_, mark, _)| !mark.contains(&real))
        };
        let distinctive =
            marks.iter().filter(|(real, _, it)| it.is_distinctive && stands_out(real));
        let anywhere = Replacer::new(distinctive.map(|(real, mark, _)| (&***real, &**mark)));
        Marker { sent: self, rank, digits, anywhere }
    }
}

impl Credential {
    fn mark(&self, value: &str, digits: usize) -> String {
        mark::write(&self.stem, value, if self.is_unguessable { FULL_CHECK } else { digits })
    }
}

fn is_credential(Field { name, rank, value, form, .. }: &Field) -> bool {
    match rank {
        _ if SWITCHES.iter().any(|word| word.eq_ignore_ascii_case(value)) => false,
        _ if names::is_cursor(name) || mark::all(value.as_bytes()).next().is_some() => false,
        Rank::Sure | Rank::Issued => true,
        Rank::IfMadeUp => {
            *form != Form::Number && looks_made_up(value.trim_start_matches("Bearer "))
        }
        Rank::IfRandom | Rank::Plain => looks_generated(value),
    }
}

impl Marker<'_> {
    pub fn request(&self, request: &Request) -> Result<Request> {
        let url = self.text(Part::Url, request.url.as_bytes())?;
        Ok(Request {
            method: request.method.clone(),
            url: String::from_utf8_lossy(&url).into(),
            headers: self.headers(&request.headers)?,
            body: self.text(Part::body(&request.headers, &request.body), &request.body)?,
        })
    }

    /// `asked` is its request as it is stored.
    pub fn response(&self, response: &Response, asked: &Request) -> Result<Response> {
        let Response { status, headers, body } = response;
        let stems: Vec<_> = asked.parts().flat_map(mark::all).map(|(stem, _)| stem).collect();
        let is_echo = |(real, known): &(&String, &Credential)| {
            let is_elsewhere = |part| Replacer::new([(&***real, "")]).finds(part);
            !known.is_distinctive
                && real.len() >= ECHOED_WORD
                && stems.contains(&known.stem)
                && !asked.parts().any(is_elsewhere)
        };
        let words = self.sent.0.iter().filter(is_echo);
        let words: Vec<_> = words.map(|(real, known)| (real, known.mark(real, 0))).collect();
        let words = Replacer::new(words.iter().map(|(real, mark)| (&***real, &**mark)));
        let body = replace_in_body(&words, &self.text(Part::body(headers, body), body)?)?;
        let hide = |(name, value): (String, Vec<u8>)| Ok((name, words.replace(&value)?));
        let headers = self.headers(headers)?.into_iter().map(hide).collect::<Result<_>>()?;
        Ok(Response { status: *status, headers, body })
    }

    /// Basic authentication that holds a credential is left decoded, so that its user still counts.
    fn headers(&self, headers: &Headers) -> Result<Headers> {
        let hide = |(name, value): &(String, Vec<u8>)| {
            let decoded = fields::decode_basic(value).unwrap_or(value.clone());
            let hidden = self.text(Part::Header(name), &decoded)?;
            Ok((name.clone(), if hidden == decoded { value.clone() } else { hidden }))
        };
        headers.iter().filter(|(name, _)| !self.anywhere.finds(name.as_bytes())).map(hide).collect()
    }

    fn text(&self, part: Part, text: &[u8]) -> Result<Vec<u8>> {
        if self.sent.is_empty() {
            return Ok(text.into());
        }
        let (mut taken, mut edits) = (ClaimedRanges::default(), Vec::new());
        for field in part.fields(text, self.rank) {
            let Some(known) = self.sent.0.get(&field.value) else { continue };
            let is_meant = field.form != Form::Encoded && is_credential(&field);
            if is_meant && taken.claim(&field.range) {
                edits.push((known.mark(&field.value, self.digits), field));
            }
        }
        edits.sort_by_key(|(_, field)| field.range.start);
        let (mut result, mut done) = (Vec::new(), 0);
        for (mark, Field { range, form, .. }) in edits {
            // A number of the body's own JSON must become a string. One in a string must not.
            let key = text[..range.start].trim_ascii_end().strip_suffix(b":").unwrap_or_default();
            let is_own = key.trim_ascii_end().ends_with(b"\"") && !key.ends_with(b"\\\"");
            let quote = if form == Form::Number && is_own && is_json(text) { "\"" } else { "" };
            result.extend(&text[done..range.start]);
            result.extend(format!("{quote}{mark}{quote}").bytes());
            done = range.end;
        }
        result.extend(&text[done..]);
        replace_in_body(&self.anywhere, &result)
    }
}
