//! The texts of what services said to each other. There, a value's name is seldom beside it.

use std::collections::{BTreeMap, HashMap};

use forkspec_model::traffic::{Call, Exchange, Traffic};

use super::{Texts, Walk};
use crate::mask::Place;
use crate::name;
use crate::sql::{self, Slot};

/// The names of the parameters that may be credentials, by their places.
type Names = BTreeMap<usize, String>;

impl Walk<'_> {
    pub(super) fn query(&mut self, query: &mut String) -> Names {
        let (mut names, mut literals) = (Names::new(), Vec::new());
        for (name, slot) in sql::named_values(query) {
            match slot {
                _ if !name::is_credential_if_random(name) => {}
                Slot::Parameter(index) => drop(names.insert(index, name.into())),
                Slot::Literal(range) => literals.push((name.to_owned(), range)),
            }
        }
        for (name, range) in literals.into_iter().rev() {
            let mut value = query[range.clone()].to_owned();
            self.field(Some(&name), &mut value, Place::Text);
            query.replace_range(range, &value);
        }
        self.field(None, query, Place::Text);
        names
    }

    /// Each argument goes by the one before it, as in `HSET user:1 password x`, and a reply by the
    /// last. A value that is set goes by its key too, as in `SETEX token 60 x`.
    fn command(&mut self, command: &mut [String], reply: &mut Option<String>) {
        let sent = command.to_vec();
        let login = sent
            .iter()
            .position(|word| ["AUTH", "AUTH2"].iter().any(|it| it.eq_ignore_ascii_case(word)));
        let is_login = |index: usize| {
            let is_asked = ["AUTH", "HELLO", "MIGRATE"].contains(&&*sent[0]);
            (is_asked && login.is_some_and(|at| index > at && index <= at + 2))
                || (sent[0] == "ACL" && index > 2)
        };
        for (index, value) in command.iter_mut().chain(reply).enumerate().skip(1) {
            let is_argument = index < sent.len();
            let names = [&*sent[index - 1], if index > 2 { &sent[1] } else { "" }];
            let parts = names.into_iter().flat_map(|name| name.rsplit(':'));
            let name = match parts.into_iter().find(|name| name::is_credential_if_random(name)) {
                _ if is_argument && (is_login(index) || sent[index - 1] == "requirepass") => {
                    Some("password")
                }
                name => name.filter(|_| is_argument || !is_login(index - 1)),
            };
            self.field(name, value, Place::Text);
        }
    }
}

impl Texts for Traffic {
    fn walk(&mut self, walk: &mut Walk) {
        // An application sends the same few queries over and over.
        let mut queries = HashMap::<String, (String, Names)>::new();
        for Exchange { call, error, .. } in &mut self.exchanges {
            match call {
                Call::Http { method: _, url, request_body, status: _, response_body } => {
                    walk.payload(request_body, Place::Request);
                    walk.each([url], Place::Request);
                    walk.payload(response_body, Place::Text);
                }
                Call::Sql { query, params, rows: _ } => {
                    let (masked, names) = queries.entry(query.clone()).or_insert_with(|| {
                        let names = walk.query(query);
                        (query.clone(), names)
                    });
                    query.clone_from(masked);
                    for (index, param) in params.iter_mut().enumerate() {
                        let name = names.get(&index).map(String::as_str);
                        param.iter_mut().for_each(|param| walk.field(name, param, Place::Text));
                    }
                }
                Call::Redis { command, reply, rows: _ } => walk.command(command, reply),
                Call::Connect { port: _ } => {}
            }
            walk.each(error, Place::Text);
        }
    }
}
