//! All that a fork's services have stored at one moment.

use std::collections::BTreeMap;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use forkspec_model::Result;
use forkspec_model::changes::{Changes, StoreChanges, StoreKind};
use forkspec_sandbox::{FileCopy, Fork, Process, parallel};

use crate::server::{self, Server};
use crate::table::{self, pairs};
use crate::{files, redis, sql};

/// A fork that hasn't answered this long after the deadline is ended.
const GRACE: Duration = Duration::from_secs(3);

/// It outlasts its fork.
#[derive(Default)]
pub struct Inventory {
    files: Option<FileCopy>,
    servers: BTreeMap<ServerId, Result<Contents, String>>,
    is_late: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ServerId {
    service: String,
    kind: StoreKind,
    port: Option<u16>,
}

enum Contents {
    Sql(sql::Databases),
    Redis(redis::Databases),
}

impl Inventory {
    /// `services` says how each was started. What isn't read by the deadline is marked so.
    pub fn take(fork: &Fork, services: &[(&str, &Process)], deadline: Instant) -> Result<Self> {
        let (containers, (done, watch)) = (fork.containers(), channel::<()>());
        let all = Vec::from_iter(services.iter().map(|(_, process)| *process));
        let files = Some(fork.copy_files()?);
        let servers = services.iter().flat_map(|(name, process)| {
            let container = containers.iter().find(|container| container.name() == *name);
            container.map(|container| server::find(container, process)).unwrap_or_default()
        });
        let servers = std::thread::scope(|scope| {
            scope.spawn(move || {
                let limit = deadline.saturating_duration_since(Instant::now()) + GRACE;
                if watch.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                    fork.kill();
                }
            });
            let _done = done;
            parallel(servers, |server| {
                let (service, kind) = (server.container.name().into(), server.kind);
                Ok((ServerId { service, kind, port: server.port() }, read(&server, &all, deadline)))
            })
        })?;
        Ok(Self {
            files,
            servers: servers.into_iter().collect(),
            is_late: Instant::now() >= deadline,
        })
    }

    pub fn has_no_service(&self) -> bool {
        self.files.as_ref().is_some_and(|files| files.mounts.is_empty())
    }

    pub fn changes_since(&self, before: &Self, deadline: Instant) -> Changes {
        let (mut stores, mut running) = (Vec::new(), Vec::new());
        for (id, before, after) in pairs(Some(&before.servers), Some(&self.servers)) {
            running.push((id.service.as_str(), id.kind));
            let whole = StoreChanges::new(&id.service, id.kind, "");
            match (before, after) {
                (Some(Ok(before)), Some(Ok(after))) => {
                    stores.extend(compare(whole, before, after, deadline))
                }
                (_, Some(Err(why))) | (Some(Err(why)), _) => stores.push(whole.unread(why)),
                (None, _) => stores.push(whole.unread("it was not running before the test")),
                (_, None) => stores.push(whole.unread("it was not running after the test")),
            }
        }
        if let (Some(before), Some(after)) = (&before.files, &self.files) {
            stores.extend(files::compare([before, after], &running, deadline));
        }
        stores.sort_by_key(|store| store.kind);
        Changes::new(stores, before.is_late || self.is_late || Instant::now() >= deadline)
    }
}

fn read(server: &Server, all: &[&Process], deadline: Instant) -> Result<Contents, String> {
    match server.kind {
        StoreKind::Postgres => sql::postgres::read(server, all, deadline).map(Contents::Sql),
        StoreKind::Mysql => sql::mysql::read(server, all, deadline).map(Contents::Sql),
        StoreKind::Redis => redis::read(server, all, deadline).map(Contents::Redis),
        _ => Err(format!("forkspec can't read {}", server.product)),
    }
}

/// `whole` stands for the server, and is given if it has something to say or no database.
fn compare(
    mut whole: StoreChanges,
    before: &Contents,
    after: &Contents,
    deadline: Instant,
) -> Vec<StoreChanges> {
    let mut stores = match (before, after) {
        (Contents::Sql(before), Contents::Sql(after)) => {
            whole.unread.extend(after.hidden.clone().or(before.hidden.clone()));
            each_database(&whole, [&before.by_name, &after.by_name], table::compare)
        }
        (Contents::Redis(before), Contents::Redis(after)) => {
            each_database(&whole, [before, after], |before, after, store| {
                redis::compare(before, after, store, deadline)
            })
        }
        _ => unreachable!("a server's kind is part of its id"),
    };
    stores.extend((stores.is_empty() || !whole.unread.is_empty()).then_some(whole));
    stores
}

fn each_database<T>(
    whole: &StoreChanges,
    [before, after]: [&BTreeMap<String, Result<T, String>>; 2],
    compare: impl Fn(Option<&T>, Option<&T>, &mut StoreChanges),
) -> Vec<StoreChanges> {
    let mut stores = Vec::new();
    for (name, before, after) in pairs(Some(before), Some(after)) {
        let mut store = StoreChanges::new(&whole.service, whole.kind, name);
        match [before, after].map(|side| side.map(Result::as_ref).transpose()) {
            [Ok(before), Ok(after)] => compare(before, after, &mut store),
            [_, Err(why)] | [Err(why), _] => store.unread.push(why.clone()),
        }
        stores.push(store);
    }
    stores
}
