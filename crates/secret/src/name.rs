//! What the name of a header, parameter, field or variable says about its value.

/// A name that ends like this holds a credential, whatever the value looks like.
const SURE: &str = "password passwd passphrase passcode pwd secret apikey apitoken accesskey \
    secretkey privatekey signingkey encryptionkey masterkey licensekey subscriptionkey \
    accesstoken refreshtoken idtoken authtoken sessiontoken bearertoken securitytoken privatetoken";
/// These name other things too, such as a language model's token or the status of a payment.
const LIKELY: &str = "token credential signature jwt authorization cookie session sessionid \
    sessid sessionkey appkey authkey accountkey servicekey rolekey clientassertion codeverifier";
/// The same, but too short to be looked for inside a word.
const LIKELY_WORDS: &str = "auth bearer csrf hmac otp pass pat sid sig totp xsrf";
/// These hold a credential only if the value is random.
const DOUBTFUL_WORDS: &str = "access assertion code key refresh ticket";
/// What may follow a credential's name, as in `password_confirmation` or `SECRET_KEY_BASE`.
const SUFFIXES: &str =
    "again b64 base base64 confirm confirmation digest hash hex pem repeat value";

/// Every credential's name has one of these in it, so a search for them finds all.
pub(crate) const STEMS: &str = "pass pwd secret key token credential sig jwt auth cookie sess \
    assertion code bearer csrf hmac otp pat sid xsrf access refresh ticket";

/// Whether a value under this name is a credential, unless it is plainly something else, such as a
/// word or a count.
pub fn is_credential(name: &str) -> bool {
    let words = words(name);
    let whole = words.concat();
    ends_with(&whole, SURE) || ends_with(&whole, LIKELY) || last_is(&words, LIKELY_WORDS)
}

/// Whether even a plain word under this name is a credential, as under `password`.
pub fn is_surely_credential(name: &str) -> bool {
    ends_with(&words(name).concat(), SURE)
}

/// Whether a [random](crate::shape::is_random) value under this name is a credential, as under `key`.
pub fn is_credential_if_random(name: &str) -> bool {
    is_credential(name) || last_is(&words(name), DOUBTFUL_WORDS)
}

fn ends_with(whole: &str, list: &str) -> bool {
    let singular = whole.strip_suffix('s').unwrap_or(whole);
    list.split(' ').any(|end| singular.ends_with(end))
}

fn last_is(words: &[String], list: &str) -> bool {
    words.last().is_some_and(|last| {
        list.split(' ').any(|word| word == last || Some(word) == last.strip_suffix('s'))
    })
}

/// The words of a name in any style, in lower case, without a number or a suffix at its end.
fn words(name: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut previous = ' ';
    for char in name.chars() {
        if char.is_ascii_alphanumeric() {
            let goes_on = previous.is_ascii_alphanumeric()
                && (previous.is_ascii_uppercase() || !char.is_ascii_uppercase());
            match words.last_mut() {
                Some(word) if goes_on => word.push(char.to_ascii_lowercase()),
                _ => words.push(char.to_ascii_lowercase().into()),
            }
        }
        previous = char;
    }
    while let Some(last) = words.pop() {
        let stem = last.trim_end_matches(|char: char| char.is_ascii_digit());
        if !stem.is_empty() && !SUFFIXES.split(' ').any(|suffix| suffix == last) {
            words.push(stem.into());
            break;
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_has_a_stem() {
        for name in [SURE, LIKELY, LIKELY_WORDS, DOUBTFUL_WORDS].join(" ").split(' ') {
            assert!(STEMS.split(' ').any(|stem| name.contains(stem)), "{name}");
        }
    }

    #[test]
    fn names_are_read_in_any_style() {
        let sure = "password user[password_confirmation] PGPASSWORD password2 clientSecret \
            X-Api-Key SECRET_KEY_BASE AWS_SECRET_ACCESS_KEY refresh_tokens";
        let likely =
            "Authorization Set-Cookie tokens X-Amz-Signature connect.sid PHPSESSID DB_PASS";
        let doubtful = "access refresh key STRIPE_KEY code";
        let plain = "author bypass monkey token_type password_field content-type address id hash";
        for (names, rank) in [(sure, 3), (likely, 2), (doubtful, 1), (plain, 0)] {
            for name in names.split(' ') {
                let tests = [is_surely_credential, is_credential, is_credential_if_random];
                assert_eq!(tests.iter().filter(|test| test(name)).count(), rank, "{name}");
            }
        }
    }
}
