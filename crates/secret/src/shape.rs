//! What is plainly a token or a key, whatever it is called.

mod random;

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use memchr::memmem;

pub use random::is_random;

const JWT: &str = "eyJ";
const PEM: &str = "-----BEGIN ";
/// The ids of AWS's keys, which go on with 16 capitals and digits.
const AWS: &str = "AKIA ASIA";
/// Only credentials begin like this.
const SURE: &str = "sk_live_ sk_test_ rk_live_ rk_test_ whsec_ ghp_ gho_ ghu_ ghs_ ghr_ \
    github_pat_ glpat- glrt- gldt- glptt- xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp-1- \
    sk-ant- sk-proj- sk-svcacct- AIzaSy ya29. GOCSPX- pypi-AgE dop_v1_ doo_v1_ dckr_pat_ shpat_ \
    shpss_ shpca_ sq0atp- sq0csp- sb_secret_ lin_api_ sntrys_ sntryu_ glsa_ tskey- PMAK- ATATT3 \
    AGE-SECRET-KEY-1 xkeysib-";
/// Names begin like this too, so a long random text must follow.
const LIKELY: &str = "sk- sk_ SG. npm_ hf_ re_ r8_ gsk_ xai- sbp_ ntn_ secret_ pul- hvs. glc_ AIza";
/// The rest of a URL that begins like this is its credential.
const WEBHOOKS: &str = "hooks.slack.com/services/ discord.com/api/webhooks/";

/// Says which part of a text is secret, given where a prefix is in it.
type Reader = fn(&[u8], Range<usize>) -> Option<Range<usize>>;

static PREFIXES: LazyLock<(AhoCorasick, Vec<Reader>)> = LazyLock::new(|| {
    let lists: [(&str, Reader); 5] =
        [(JWT, jwt), (AWS, aws), (SURE, sure), (LIKELY, likely), (WEBHOOKS, webhook)];
    let listed =
        lists.into_iter().flat_map(|(list, read)| list.split(' ').map(move |it| (it, read)));
    let (prefixes, readers): (Vec<_>, Vec<_>) = listed.chain([(PEM, pem as Reader)]).unzip();
    let mut builder = AhoCorasick::builder();
    builder.match_kind(aho_corasick::MatchKind::LeftmostLongest);
    (builder.build(prefixes).expect("the prefixes are few"), readers)
});

/// Where a text has JWTs, private keys in PEM, and keys with a well-known prefix, in order.
pub fn find(text: impl AsRef<[u8]>) -> Vec<Range<usize>> {
    let (text, (prefixes, readers)) = (text.as_ref(), &*PREFIXES);
    let mut found = Vec::new();
    let mut done = 0;
    while let Some(prefix) = prefixes.find(aho_corasick::Input::new(text).range(done..)) {
        let may_begin = text[prefix.start()] == b'-' || is_between_words(&text[..prefix.start()]);
        let read = readers[prefix.pattern().as_usize()];
        let secret = may_begin.then(|| read(text, prefix.range())).flatten();
        done = secret.as_ref().map_or(prefix.end(), |secret| secret.end);
        found.extend(secret);
    }
    found
}

/// An escape or a colour ends with a letter or a digit, but is no part of the next word.
pub(crate) fn is_between_words(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] | [.., b'\\', b'u', _, _, _, _] => true,
        [rest @ .., b'm'] => {
            rest.iter().rev().take(24).find(|byte| !matches!(byte, b'0'..=b'9' | b';'))
                == Some(&b'[')
        }
        _ => !before.last().is_some_and(u8::is_ascii_alphanumeric),
    }
}

/// Where the letters, the digits and the bytes of `others` that begin at `start` end.
fn end_of_run(text: &[u8], start: usize, others: &[u8]) -> usize {
    let is_in = |byte: &&u8| byte.is_ascii_alphanumeric() || others.contains(byte);
    start + text[start..].iter().take_while(is_in).count()
}

/// Where parts in base64 that are joined by dots end, and how many there are.
fn dotted(text: &[u8], start: usize, most: usize) -> (usize, usize) {
    let (mut end, mut parts) = (end_of_run(text, start, b"-_"), 1);
    while parts < most && text.get(end) == Some(&b'.') {
        // An encrypted JWT may have an empty part.
        let dots = if text.get(end + 1) == Some(&b'.') { 2 } else { 1 };
        let next = end_of_run(text, end + dots, b"-_");
        if next < end + dots + 3 {
            break;
        }
        (end, parts) = (next, parts + dots);
    }
    (end, parts)
}

fn jwt(text: &[u8], prefix: Range<usize>) -> Option<Range<usize>> {
    let (end, parts) = match dotted(text, prefix.end, 5) {
        (_, 4) => dotted(text, prefix.end, 3),
        other => other,
    };
    (parts >= 3 && end - prefix.start >= 30).then_some(prefix.start..end)
}

fn aws(text: &[u8], prefix: Range<usize>) -> Option<Range<usize>> {
    let end = end_of_run(text, prefix.end, b"");
    let rest = &text[prefix.end..end];
    (rest.len() == 16 && !rest.iter().any(u8::is_ascii_lowercase)).then_some(prefix.start..end)
}

/// A stand-in such as `sk_test_placeholder` is no key.
fn sure(text: &[u8], prefix: Range<usize>) -> Option<Range<usize>> {
    let end = end_of_key(text, &prefix);
    let rest = &text[prefix.end..end];
    let is_words = rest
        .split(|byte| b"-_".contains(byte))
        .all(|word| word.len() < 16 && word.iter().all(u8::is_ascii_lowercase));
    (rest.len() >= 10 && !is_words).then_some(prefix.start..end)
}

fn likely(text: &[u8], prefix: Range<usize>) -> Option<Range<usize>> {
    let starts_name = prefix.start == 0 || !b"-_".contains(&text[prefix.start - 1]);
    let end = starts_name.then(|| end_of_key(text, &prefix))?;
    let rest = str::from_utf8(&text[prefix.end..end]).ok()?;
    (rest.len() >= 20 && is_random(rest)).then_some(prefix.start..end)
}

/// A key whose prefix ends with a dot may have one more.
fn end_of_key(text: &[u8], prefix: &Range<usize>) -> usize {
    dotted(text, prefix.end, if text[prefix.end - 1] == b'.' { 2 } else { 1 }).0
}

fn webhook(text: &[u8], prefix: Range<usize>) -> Option<Range<usize>> {
    let end = end_of_run(text, prefix.end, b"-_/");
    (end - prefix.end >= 24).then_some(prefix.end..end)
}

/// A key that was cut short ends with its last long line of base64.
fn pem(text: &[u8], prefix: Range<usize>) -> Option<Range<usize>> {
    let label = prefix.end..end_of_run(text, prefix.end, b" ");
    memmem::find(&text[label.clone()], b"PRIVATE KEY")?;
    let body = label.end + text[label.end..].starts_with(b"-----").then_some(5)?;
    let (mut at, mut end) = (body, None);
    // Between two lines there may be a log's prefix, or the headers of an encrypted key.
    while at < text.len() && at - end.unwrap_or(body) < 200 {
        if text[at..].starts_with(b"-----END ") {
            let last = end_of_run(text, at + 5, b" ");
            let dashes = text[last..].iter().take(5).take_while(|&&byte| byte == b'-').count();
            return end.map(|_| prefix.start..last + dashes);
        }
        let run = end_of_run(text, at, b"+/=");
        if run - at >= 20 {
            end = Some(run);
        }
        at = run.max(at + 1);
    }
    end.map(|end| prefix.start..end)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BODY: &str = "q7Lm2Xv9Rt4Kp8Zw3Nc6Hb1Jd5Fg0Ys";

    #[test]
    fn a_token_is_found_whole_in_any_surroundings() {
        let tokens = [
            format!("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{BODY}"),
            format!("eyJhbGciOiJkaXIifQ..{BODY}.{BODY}.{BODY}"),
            format!("sk_live_{BODY}"),
            format!("ghp_{BODY}"),
            format!("xoxb-12-34-{BODY}"),
            format!("SG.{BODY}.{BODY}"),
            format!("sk-{BODY}"),
            format!("AKIA{}", BODY[..16].to_uppercase()),
            format!("{PEM}EC PRIVATE KEY-----\n{BODY}\nab==\n-----END EC PRIVATE KEY-----"),
            format!("{PEM}PRIVATE KEY-----\\n{BODY}\\n{BODY}"),
        ];
        for token in tokens {
            for (before, after) in [("", ""), ("a=", ". b"), ("\\n", "\""), ("\x1b[1;32m", "&")] {
                let text = format!("{before}{token}{after}");
                let found: Vec<_> = find(&text).into_iter().map(|range| &text[range]).collect();
                assert_eq!(found, [&token]);
            }
        }
    }

    #[test]
    fn names_and_public_things_are_not() {
        let texts = [
            "sk_test_placeholder npm_config_registry_for_scoped_packages ASIAPACIFIC".into(),
            format!("task-{BODY} pk_live_{BODY} eyJzdWIiOiIxIn0{BODY}"),
            format!("{PEM}CERTIFICATE-----\n{BODY}\n-----END CERTIFICATE-----"),
            format!("expected a text that begins with {PEM}PRIVATE KEY-----"),
        ];
        for text in texts {
            assert!(find(&text).is_empty(), "{text}");
        }
    }
}
