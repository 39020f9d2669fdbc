//! Reads a MySQL or MariaDB server with its own client.

use std::time::Instant;

use forkspec_sandbox::{Finished, Process};

use super::Databases;
use super::script::{self, Listed};
use crate::limits::{TABLE_ROWS, VALUE_BYTES, time_left};
use crate::login::{self, Login};
use crate::server::Server;
use crate::table::Tables;

const CATALOG: &str = include_str!("mysql-catalog.sql");
const DATABASES: &str = "select current_user(); show grants; select concat('=', hex(schema_name))
    from information_schema.schemata
    where schema_name not in ('mysql', 'sys', 'information_schema', 'performance_schema');";
/// Values must print alike in both states.
const SETTINGS: &str = "set sql_mode = '', time_zone = '+00:00', lock_wait_timeout = 1, \
    autocommit = 1, sql_select_limit = 18446744073709551615; \
    set session transaction isolation level read committed;";

struct Client<'a> {
    server: &'a Server<'a>,
    /// With no user, it is the one in the image's option files.
    login: Login,
    deadline: Instant,
}

pub fn read(server: &Server, all: &[&Process], deadline: Instant) -> Result<Databases, String> {
    let (mut best, mut refusal) = (None::<(Client, String)>, None);
    for login in login::candidates(server, &["root", ""], &["mysql", "mariadb"], all) {
        let client = Client { server, login, deadline };
        match client.ask(DATABASES) {
            Ok(list) if sees_all(&list) => return client.read_all(&list),
            Ok(list)
                if best.as_ref().is_some_and(|it| names(&it.1).len() >= names(&list).len()) => {}
            Ok(list) => best = Some((client, list)),
            Err(why) => drop(refusal.get_or_insert(why)),
        }
    }
    let (client, list) = best.ok_or(refusal.unwrap_or_default())?;
    client.read_all(&list)
}

fn sees_all(list: &str) -> bool {
    let reads = |line: &str| line.starts_with("GRANT ALL") || line.starts_with("GRANT SELECT");
    list.lines().any(|line| reads(line) && line.contains(" ON *.* TO "))
}

fn names(list: &str) -> Vec<String> {
    list.lines().filter_map(|line| line.strip_prefix('=')).flat_map(script::texts).collect()
}

impl Client<'_> {
    fn read_all(&self, list: &str) -> Result<Databases, String> {
        let mut tables = script::catalog(&self.ask(&format!("{SETTINGS}\n{CATALOG}"))?);
        // Each of the two servers knows one of these.
        let limit = time_left(self.deadline)?;
        let (milliseconds, seconds) = (limit.as_millis(), limit.as_secs_f32());
        let settings = format!(
            "{SETTINGS} set max_execution_time = {milliseconds}; set max_statement_time = {seconds};"
        );
        script::read_rows(&mut tables, &settings, select, |script| self.run(&["--force"], script));
        let account = list.lines().next().unwrap_or_default();
        let hidden =
            format!("any database that {account} may not read, since root's password is unknown");
        let mut databases = Databases {
            by_name: names(list).into_iter().map(|name| (name, Ok(Tables::new()))).collect(),
            hidden: (!sees_all(list)).then_some(hidden),
        };
        for Listed { schema, name, table, .. } in tables {
            if let Some(Ok(tables)) = databases.by_name.get_mut(&schema) {
                tables.insert(name, table);
            }
        }
        Ok(databases)
    }

    fn ask(&self, script: &str) -> Result<String, String> {
        script::output(self.run(&[], script)?)
    }

    fn run(&self, flags: &[&str], script: &str) -> Result<Finished, String> {
        let Self { server, login: Login { user, password }, deadline } = self;
        let mut command = match user.is_empty() {
            true => Vec::new(),
            false => vec!["--no-defaults".into(), format!("--user={user}")],
        };
        // MySQL has a second socket, for another protocol.
        let socket = server.unix_sockets.iter().find(|path| !path.contains("mysqlx"));
        match (socket, server.addresses.first()) {
            (Some(path), _) => {
                command.extend(["--protocol=socket".into(), format!("--socket={path}")])
            }
            (None, Some(it)) => {
                command.extend([format!("--host={}", it.ip()), format!("--port={}", it.port())])
            }
            (None, None) => {}
        }
        let plain = ["--batch", "--skip-column-names", "--default-character-set=utf8mb4"];
        command.extend(plain.iter().chain(flags).map(|flag| flag.to_string()));
        let env = (!password.is_empty()).then(|| ("MYSQL_PWD".into(), password.clone()));
        // Debian's servers know root by the socket's peer.
        let user = Some("0:0".into());
        let process = Process { command, env: env.into_iter().collect(), user, workdir: None };
        server.run_client(&["mariadb", "mysql"], process, script, *deadline)
    }
}

/// The statement goes in hex, so that the client reads no name as one of its own commands.
fn select(index: usize, Listed { schema, name, table, is_binary, .. }: &Listed) -> String {
    let from = format!("{}.{}", quote(schema), quote(name));
    let cell = |(column, is_binary): (&String, &bool)| {
        let kind = table.schema.as_ref().and_then(|it| it.get(&format!("column {column}")));
        let value = match is_binary {
            // As text it would have only six digits.
            _ if kind.is_some_and(|it| it.starts_with("float")) => {
                format!("cast({} + 0e0 as binary)", quote(column))
            }
            true => format!("cast({} as binary)", quote(column)),
            false => format!("cast(convert({} using utf8mb4) as binary)", quote(column)),
        };
        format!(
            "ifnull(if(length({value}) <= {VALUE_BYTES}, hex({value}), concat(hex(left({value}, \
             {VALUE_BYTES})), ':', length({value}), ':', sha2({value}, 256))), '-')"
        )
    };
    let cells = Vec::from_iter(table.columns.iter().zip(is_binary).map(cell));
    let row = format!("concat_ws(',', {})", cells.join(", "));
    let is_huge = format!("(select 1 from {from} limit {TABLE_ROWS}, 1)");
    let statement = format!(
        "select concat('{index} ', {row}) from {from} where {is_huge} is null union all \
         select concat('{index}=', count(*), ':', \
         ifnull(sum(cast(conv(left(sha2({row}, 256), 15), 16, 10) as unsigned)), '')) \
         from {from} where {is_huge} is not null"
    );
    let statement = hex::encode(statement);
    format!("set @s = convert(x'{statement}' using utf8mb4); prepare s from @s; execute s;")
}

fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}
