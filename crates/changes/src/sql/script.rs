//! What the scripts for Postgres and MySQL print, which is the same for both.
//!
//! A catalog has a row of [cells](cell) for each fact: its kind, a schema, a table, a name and a
//! text. A script for rows has a line for each table, after one of settings. For the table at
//! index 3 it prints `3 ROW` for each row, or none if there are too many, and `3=COUNT:CHECKSUM`
//! of those that it left out.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use forkspec_sandbox::{Exit, Finished};
use regex::Regex;

use crate::cell;
use crate::limits::OUT_OF_TIME;
use crate::table::{Rows, Table};

static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?m)^(?:psql:<stdin>:|ERROR .* at line )(\d+): (?:ERROR: +)?(.*?)(?: at character \d+)?$",
    )
    .unwrap()
});

#[derive(Default)]
pub struct Listed {
    pub schema: String,
    pub name: String,
    pub table: Table,
    /// For each column, whether it holds bytes.
    pub is_binary: Vec<bool>,
    /// False for a view, and for a table that is known to be locked.
    pub is_to_read: bool,
}

/// The output of a script that has to succeed.
pub fn output(finished: Finished) -> Result<String, String> {
    if finished.exit == Exit::Code(0) { Ok(finished.stdout) } else { Err(failure(&finished)) }
}

fn failure(Finished { timed_out, stderr, exit, .. }: &Finished) -> String {
    let line = stderr.lines().rfind(|line| line.to_lowercase().contains("error"));
    match line.or(stderr.lines().last()) {
        _ if *timed_out => OUT_OF_TIME.into(),
        Some(line) => ERROR.replace(line, "$2").into(),
        None => format!("its client {exit}"),
    }
}

pub fn texts(row: &str) -> Vec<String> {
    row.split(',').map(|it| cell::show(it).unwrap_or_default()).collect()
}

/// The tables are in the order of their own facts, which come first.
pub fn catalog(output: &str) -> Vec<Listed> {
    let (mut all, mut places) = (Vec::<Listed>::new(), BTreeMap::new());
    for fact in output.lines().map(texts) {
        let Ok([kind, schema, table, name, text]) = <[String; 5]>::try_from(fact) else { continue };
        if let "table" | "view" | "locked" = &*kind {
            places.insert((schema.clone(), table.clone()), all.len());
            let mut listed =
                Listed { schema, name: table, is_to_read: kind == "table", ..Listed::default() };
            match &*kind {
                "locked" => listed.table.rows = Rows::Unread("a transaction has it locked".into()),
                _ => listed.table.schema = Some(BTreeMap::new()),
            }
            all.push(listed);
            continue;
        }
        let Some(&place) = places.get(&(schema, table)) else { continue };
        let Listed { table, is_binary, .. } = &mut all[place];
        let part = match &*kind {
            "key" => {
                table.key.extend(table.columns.contains(&name).then_some(name));
                continue;
            }
            "column" | "bytes" => {
                table.columns.push(name.clone());
                is_binary.push(kind == "bytes");
                "column"
            }
            other => other,
        };
        table.schema.as_mut().map(|schema| schema.insert(format!("{part} {name}"), text));
    }
    all
}

/// `statement` is given a table's index, and must be one line.
pub fn read_rows(
    tables: &mut [Listed],
    settings: &str,
    statement: impl Fn(usize, &Listed) -> String,
    run: impl FnOnce(&str) -> Result<Finished, String>,
) {
    let mut tables = Vec::from_iter(tables.iter_mut().filter(|listed| listed.is_to_read));
    if tables.is_empty() {
        return;
    }
    let lines = tables.iter().enumerate().map(|(index, listed)| statement(index, listed) + "\n");
    let read = match run(&format!("{settings}\n{}", String::from_iter(lines))) {
        Ok(finished) => rows(&finished, tables.len()),
        Err(why) => tables.iter().map(|_| Rows::Unread(why.clone())).collect(),
    };
    tables.iter_mut().zip(read).for_each(|(listed, rows)| listed.table.rows = rows);
}

fn rows(finished: &Finished, count: usize) -> Vec<Rows> {
    let (mut read, mut last) = (vec![(Vec::new(), None); count], None);
    for line in finished.stdout.lines() {
        let Some((index, rest)) = line.split_once([' ', '=']) else { continue };
        let Some((rows, summary)) = index.parse().ok().and_then(|at: usize| read.get_mut(at))
        else {
            continue;
        };
        last = index.parse::<usize>().ok();
        match rest.split_once(':').filter(|_| line[index.len()..].starts_with('=')) {
            Some((count, checksum)) => *summary = count.parse().ok().zip(Some(checksum)),
            None => rows.push(rest.to_owned()),
        }
    }
    // A client that was killed may have printed a part of its last table.
    let cut = last.filter(|_| !matches!(finished.exit, Exit::Code(_)));
    let error_of = |index: usize| {
        let mut errors = ERROR.captures_iter(&finished.stderr);
        let own = errors.find(|error| error[1].parse() == Ok(index + 2));
        own.map_or_else(|| failure(finished), |error| error[2].into())
    };
    let finish = |(index, (rows, summary)): (usize, (_, Option<(usize, &str)>))| match summary
        .filter(|_| cut != Some(index))
    {
        Some((0, _)) => Rows::All(rows),
        Some((count, checksum)) => Rows::TooMany { count, checksum: checksum.into() },
        None => Rows::Unread(error_of(index)),
    };
    read.into_iter().enumerate().map(finish).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn described(stdout: &str, stderr: &str, exit: Exit) -> Vec<String> {
        let timed_out = exit != Exit::Code(0);
        let finished = Finished { exit, timed_out, stdout: stdout.into(), stderr: stderr.into() };
        let describe = |rows| match rows {
            Rows::All(rows) => rows.join(" "),
            Rows::TooMany { count, .. } => format!("{count} rows"),
            Rows::Unread(why) => why,
        };
        rows(&finished, 3).into_iter().map(describe).collect()
    }

    #[test]
    fn a_table_that_did_not_come_whole_is_unread() {
        let denied = "psql:<stdin>:3: ERROR:  permission denied at character 9\n";
        let read = described("0 61\n0=0:\n0 62:9:f\n2=70000:5\n", denied, Exit::Code(0));
        assert_eq!(read, ["61 62:9:f", "permission denied", "70000 rows"]);
        let read = described("0 61\n0=0:\n1=0:\n1 6", "", Exit::Signal(9));
        assert_eq!(read, ["61", OUT_OF_TIME, OUT_OF_TIME]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(19), ..Default::default() })]

        #[test]
        fn any_output_gives_an_answer_for_each_table(output in "[0-4 =:,é\n-]{0,60}") {
            catalog(&output);
            prop_assert_eq!(described(&output, &output, Exit::Code(0)).len(), 3);
        }
    }
}
