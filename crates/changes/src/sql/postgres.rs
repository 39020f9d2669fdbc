//! Reads a Postgres server with `psql`, as the user that the server runs as.

use std::time::Instant;

use forkspec_sandbox::{Finished, Process};

use super::Databases;
use super::script::{self, Listed};
use crate::limits::{TABLE_ROWS, VALUE_BYTES, time_left};
use crate::login::{self, Login};
use crate::server::Server;
use crate::table::Tables;

const CATALOG: &str = include_str!("postgres-catalog.sql");
const DATABASES: &str = "select current_setting('is_superuser');
    select encode(convert_to(datname, 'UTF8'), 'hex') from pg_database
    where datallowconn and not datistemplate;";
/// Values must print alike in both states, and no policy may hide a row.
const SETTINGS: &str = "set default_transaction_read_only = on; set lock_timeout = 500; \
    set search_path = pg_catalog; set row_security = off; set timezone = 'UTC'; \
    set datestyle = 'ISO'; set extra_float_digits = 1; set standard_conforming_strings = on;";

struct Client<'a> {
    server: &'a Server<'a>,
    login: Login,
    deadline: Instant,
}

pub fn read(server: &Server, all: &[&Process], deadline: Instant) -> Result<Databases, String> {
    let (mut best, mut refusal) = (None, None);
    for login in login::candidates(server, &["postgres", ""], &["postgres"], all) {
        let client = Client { server, login, deadline };
        // Either may have been dropped.
        match client.ask("postgres", DATABASES).or_else(|_| client.ask("template1", DATABASES)) {
            Ok(list) if list.starts_with("on\n") => return Ok(client.read_all(&list)),
            Ok(list) => drop(best.get_or_insert((client, list))),
            Err(why) => drop(refusal.get_or_insert(why)),
        }
    }
    best.map(|(client, list)| client.read_all(&list)).ok_or(refusal.unwrap_or_default())
}

impl Client<'_> {
    fn read_all(&self, list: &str) -> Databases {
        let names = list.lines().skip(1).flat_map(script::texts);
        Databases { by_name: names.map(|it| (it.clone(), self.read(&it))).collect(), hidden: None }
    }

    fn read(&self, database: &str) -> Result<Tables, String> {
        let limit = time_left(self.deadline)?.as_millis();
        let settings = format!("{SETTINGS} set statement_timeout = {limit};");
        let mut tables = script::catalog(&self.ask(database, &format!("{settings}\n{CATALOG}"))?);
        script::read_rows(&mut tables, &settings, select, |script| self.run(database, script));
        let named = |Listed { schema, name, table, .. }| {
            let [schema, name] =
                [schema, name].map(|it| if it.contains('.') { format!("{it:?}") } else { it });
            (if schema == "public" { name } else { format!("{schema}.{name}") }, table)
        };
        Ok(tables.into_iter().map(named).collect())
    }

    fn ask(&self, database: &str, script: &str) -> Result<String, String> {
        script::output(self.run(database, &format!("\\set ON_ERROR_STOP on\n{script}"))?)
    }

    fn run(&self, database: &str, script: &str) -> Result<Finished, String> {
        let Self { server, login, deadline } = self;
        let socket = server.unix_sockets.iter().find_map(|path| path.rsplit_once("/.s.PGSQL."));
        let (host, port) = socket
            .map(|(folder, port)| (folder.into(), port.into()))
            .or(server.addresses.first().map(|it| (it.ip().to_string(), it.port().to_string())))
            .unwrap_or_default();
        let env = [
            ("PGHOST", &*host),
            ("PGPORT", &port),
            ("PGUSER", &login.user),
            ("PGPASSWORD", &login.password),
            ("PGDATABASE", database),
            ("PGCLIENTENCODING", "UTF8"),
        ];
        let given = env.into_iter().filter(|(_, value)| !value.is_empty());
        let process = Process {
            command: ["-XwqAt", "-v", "VERBOSITY=terse", "-f", "-"].map(String::from).into(),
            env: given.map(|(name, value)| (name.into(), value.into())).collect(),
            user: Some(server.user.clone()),
            workdir: None,
        };
        server.run_client(&["psql"], process, script, *deadline)
    }
}

fn select(index: usize, Listed { schema, name, table, is_binary, .. }: &Listed) -> String {
    let from = format!("only {}.{}", quote(schema), quote(name));
    let (mut values, mut cells) = (Vec::new(), Vec::new());
    for (at, (column, is_binary)) in
        table.columns.iter().map(|it| quote(it)).zip(is_binary).enumerate()
    {
        values.push(match is_binary {
            true => format!("{column} as v{at}"),
            false => format!("convert_to({column}::text, 'UTF8') as v{at}"),
        });
        cells.push(format!(
            "case when v{at} is null then '-' when length(v{at}) <= {VALUE_BYTES} \
             then encode(v{at}, 'hex') else encode(substr(v{at}, 1, {VALUE_BYTES}), 'hex') \
             || ':' || length(v{at}) || ':' || md5(v{at}) end"
        ));
    }
    let (values, cells) = (values.join(", "), cells.join(", "));
    let is_huge = format!("exists (select from {from} offset {TABLE_ROWS})");
    format!(
        "select '{index} ' || array_to_string(array[{cells}]::text[], ',') \
         from (select {values} from {from} where not {is_huge} offset 0) v union all \
         select concat('{index}=', count(*), ':', \
         sum(('x' || left(md5(row(t.*)::text), 15))::bit(60)::bigint)) from {from} t where {is_huge};"
    )
}

/// On one line, whatever the name holds.
fn quote(name: &str) -> String {
    let escape = |char: char| match char {
        '"' | '\\' | '\0'..' ' => format!("\\{:04x}", u32::from(char)),
        _ => char.into(),
    };
    format!("U&\"{}\"", String::from_iter(name.chars().map(escape)))
}
