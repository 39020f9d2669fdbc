//! The accounts that the environment's own definition gives for a server.

use std::sync::LazyLock;

use forkspec_sandbox::Process;
use percent_encoding::percent_decode_str;
use regex::Regex;

use crate::server::Server;

static URL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?<scheme>[a-z][\w+]*)://(?<user>[^:/@]*)(:(?<password>[^/]*))?@").unwrap()
});

/// An empty part is left to the client.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Login {
    pub user: String,
    pub password: String,
}

/// The `admins` come first, then the users that its variables name, each with every password in
/// those. Last come the accounts in the URLs of `all` services that begin with one of the `schemes`.
pub fn candidates(
    server: &Server,
    admins: &[&str],
    schemes: &[&str],
    all: &[&Process],
) -> Vec<Login> {
    let mut passwords = variables(server, &["PASSWORD", "PWD", "_AUTH"]);
    passwords.push(String::new());
    let users = admins.iter().map(|name| name.to_string());
    let users = users.chain(variables(server, &["USER", "USERNAME"]));
    let with_each = |user: String| {
        let login =
            move |password: &String| Login { user: user.clone(), password: password.clone() };
        passwords.iter().map(login)
    };
    let values = all.iter().flat_map(|process| process.env.values());
    let mut distinct = Vec::new();
    for login in users.flat_map(with_each).chain(values.filter_map(|it| in_url(it, schemes))) {
        if !distinct.contains(&login) {
            distinct.push(login);
        }
    }
    distinct
}

/// The values of those whose names have one of the `endings`, or that and `_FILE`. Root's are first.
fn variables(server: &Server, endings: &[&str]) -> Vec<String> {
    let value = |(name, value): (&String, &String)| {
        let named = name.strip_suffix("_FILE");
        endings.iter().find(|&ending| named.unwrap_or(name).ends_with(ending))?;
        match named {
            Some(_) => Some(server.read(value)?.trim_end_matches('\n').into()),
            None => Some(value.clone()),
        }
    };
    let mut all = Vec::from_iter(&server.service.env);
    all.sort_by_key(|(name, _)| !name.contains("ROOT"));
    all.into_iter().filter_map(value).collect()
}

fn in_url(url: &str, schemes: &[&str]) -> Option<Login> {
    let parts = URL.captures(url)?;
    schemes.iter().find(|&scheme| parts["scheme"].starts_with(scheme))?;
    let part = |name| {
        let text = parts.name(name).map_or("", |it| it.as_str());
        percent_decode_str(text).decode_utf8_lossy().into_owned()
    };
    Some(Login { user: part("user"), password: part("password") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_account_is_read_from_a_url_of_its_own_kind() {
        let read = |url| in_url(url, &["mysql"]).map(|it| (it.user, it.password));
        assert_eq!(read("mysql+pymysql://a%40b:p@ss@db/shop"), Some(("a@b".into(), "p@ss".into())));
        assert_eq!(read("mysql2://app@db"), Some(("app".into(), "".into())));
        assert_eq!((read("https://a:b@pay.test"), read("mysql://db/a@b")), (None, None));
    }
}
