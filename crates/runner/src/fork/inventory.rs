//! Reads what a fork's services have stored.

use std::time::Instant;

use forkspec_changes::Inventory;
use forkspec_model::Result;

use super::stack::Stack;

impl Stack {
    pub fn inventory(&self, deadline: Instant) -> Result<Inventory> {
        let blueprint = self.blueprint();
        let services = blueprint.services.iter().map(|service| (service.name(), &service.process));
        Inventory::take(&self.fork, &Vec::from_iter(services), deadline)
    }
}
