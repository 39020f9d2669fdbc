//! The texts of what services said to each other. There, a value's name is seldom beside it.

use std::collections::{BTreeMap, HashMap};

use forkspec_model::traffic::{Call, Exchange, Traffic};

use super::walk::{Texts, Walk};
use crate::mask::Place;
use crate::name;
use crate::sql::{self, Slot};

/// The names of the parameters that may be credentials, by their places.
type Names = BTreeMap<usize, String>;

/// The name of a value whose column isn't told. Under it, only a random one is a credential.
pub(super) const NAMELESS: &str = "nameless key";
const UUID_PARTS: [usize; 5] = [8, 4, 4, 4, 12];

/// In a table of settings, one value names the next, as `smtp_password` does.
fn is_label(value: &str) -> bool {
    value.len() < 64 && !value.contains([' ', '@']) && name::is_surely_credential(value)
}

impl Walk<'_> {
    fn column(&mut self, name: Option<&str>, value: &mut String) {
        let is_row_id = name == Some(NAMELESS) && value.split('-').map(str::len).eq(UUID_PARTS);
        self.field(name.filter(|_| !is_row_id), value, Place::Text);
    }

    pub(super) fn query(&mut self, query: &mut String) -> Names {
        let (mut names, mut literals) = (Names::new(), Vec::new());
        let mut previous = "";
        for (column, slot) in sql::named_values(query) {
            let literal = if let Slot::Literal(range) = &slot { &query[range.clone()] } else { "" };
            let label = Some(std::mem::replace(&mut previous, literal)).filter(|it| is_label(it));
            let column =
                column.map_or(Some(NAMELESS), |it| name::is_credential_if_random(it).then_some(it));
            match (label.or(column), slot) {
                (None, _) => {}
                (Some(name), Slot::Parameter(index)) => drop(names.insert(index, name.into())),
                (Some(name), Slot::Literal(range)) => literals.push((name.to_owned(), range)),
            }
        }
        for (name, range) in literals.into_iter().rev() {
            let mut value = query[range.clone()].to_owned();
            self.column(Some(&name), &mut value);
            query.replace_range(range, &value);
        }
        self.field(None, query, Place::Text);
        names
    }

    /// Each argument goes by the one before it, as in `HSET user:1 password x`, and a reply by the
    /// last. A value that is set goes by its key too, as in `SETEX token 60 x`.
    fn command(&mut self, command: &mut [String], reply: &mut Option<String>) {
        let sent = command.to_vec();
        sent.iter().skip(1).for_each(|word| self.learn_session(word));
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
                    let mut label = None::<String>;
                    for (index, param) in params.iter_mut().enumerate() {
                        let own = param.clone().filter(|it| is_label(it));
                        let name =
                            std::mem::replace(&mut label, own).or(names.get(&index).cloned());
                        param.iter_mut().for_each(|param| walk.column(name.as_deref(), param));
                    }
                }
                Call::Redis { command, reply, rows: _ } => walk.command(command, reply),
                Call::Connect { port: _ } => {}
            }
            walk.each(error, Place::Text);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mask::Masker;

    const TOKEN: &str = "q7Zk2Xw9Vb4Nj8Rt1Yh6Lm3Pd";
    const UUID: &str = "3f2b8c1e-9a4d-4e7b-8c5f-1d6a2b9e0c47";

    fn is_masked(call: Call, value: &str) -> bool {
        let (id, op, is_op, parent, like, from, to, start_ms, duration_ms, error, is_fault) =
            Default::default();
        let exchange = Exchange {
            id,
            op,
            is_op,
            parent,
            like,
            from,
            to,
            start_ms,
            duration_ms,
            error,
            is_fault,
            call,
        };
        let mut traffic = Traffic { exchanges: vec![exchange], ..Traffic::default() };
        Masker::default().mask_all(&mut traffic);
        !format!("{traffic:?}").contains(value)
    }

    #[test]
    fn a_value_goes_by_its_column_or_by_the_value_before_it() {
        let sql = |query: &str, params: &[&str]| Call::Sql {
            query: query.into(),
            params: params.iter().map(|it| Some((*it).into())).collect(),
            rows: None,
        };
        assert!(is_masked(sql("select 1 from u where token = $1", &[TOKEN]), TOKEN));
        assert!(is_masked(sql("insert into u values (9, ?)", &[TOKEN]), TOKEN));
        assert!(is_masked(
            sql("insert into s (k, v) values ('smtp_password', $1)", &["tea4two"]),
            "tea4two"
        ));
        assert!(is_masked(
            sql("insert into s (k, v) values (?, ?)", &["smtp_password", "tea4two"]),
            "tea4two"
        ));
        assert!(!is_masked(sql("insert into u values (?)", &[UUID]), UUID));
        assert!(!is_masked(sql("select 1 from u where id = $1", &[TOKEN]), TOKEN));
    }

    #[test]
    fn a_login_and_a_session_are_masked_in_a_command() {
        let redis = |line: String| Call::Redis {
            command: line.split(' ').map(Into::into).collect(),
            reply: None,
            rows: None,
        };
        for start in
            ["AUTH ", "HELLO 3 AUTH ada ", "GET shop:sess:", "GET :1:django.contrib.sessions.cache"]
        {
            assert!(is_masked(redis(format!("{start}{TOKEN}")), TOKEN), "{start}");
        }
        assert!(!is_masked(redis(format!("GET order:{TOKEN}")), TOKEN));
    }
}
