//! An environment's network, as each container and the gateway are to see it.

mod dial;
mod names;
pub mod outside;
mod plan;
mod table;

use std::collections::BTreeSet;

use forkspec_model::Result;
use forkspec_model::addressing::Addresses;
use forkspec_model::environment::{Environment, Service};

/// A guest in another's network has that one's address, and so goes by its name.
pub fn holder_name(environment: &Environment, name: &str) -> String {
    let holder = environment.service(name).and_then(|it| environment.network_holder(it));
    holder.map_or(name, |it| &it.name).into()
}

pub struct Network<'a> {
    environment: &'a Environment,
    addresses: Addresses,
    /// The services that a test has stopped.
    stopped: BTreeSet<String>,
}

impl<'a> Network<'a> {
    pub fn of(environment: &'a Environment) -> Result<Self> {
        Ok(Self { environment, addresses: environment.addresses()?, stopped: BTreeSet::new() })
    }

    pub fn without(self, stopped: &BTreeSet<String>) -> Self {
        Self { stopped: stopped.clone(), ..self }
    }

    /// Those that run. If none does, all of them: a connection is then refused, as it should be.
    fn running<'s, T>(&self, all: Vec<(&'s Service, T)>) -> Vec<(&'s Service, T)> {
        let (stopped, running): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|(service, _)| self.stopped.contains(&service.name));
        if running.is_empty() { stopped } else { running }
    }

    /// A guest in another's network is wherever that one is.
    fn are_near(&self, one: &Service, other: &Service) -> bool {
        let [one, other] = [one, other].map(|it| self.environment.network_holder(it));
        one.zip(other).is_none_or(|(one, other)| one.shares_network_with(other))
    }

    /// The tests, who are no service, have a way out too.
    fn has_way_out(&self, service: Option<&Service>) -> bool {
        service.is_none_or(|service| !self.environment.is_enclosed(service))
    }
}
