//! Takes coverage from a fork.

use forkspec_coverage::{Coverage, ServiceCoverage};

use crate::live::Parts;

/// What a run works out once, for all its takes.
#[derive(Default)]
pub struct Cache {}

/// What ran since the last take in this fork or its ancestors.
pub fn take(live: &Parts) -> Coverage {
    let services = live.services();
    let opted = services.iter().filter(|(service, _)| !service.definition.coverage.is_empty());
    let unknown = ServiceCoverage { unknown: Some("no adapter ran".into()), ..Default::default() };
    Coverage {
        services: opted.map(|(service, _)| (service.name().to_owned(), unknown.clone())).collect(),
    }
}

/// To be called before a test stops or restarts a service.
pub fn before_stop(_live: &Parts, _service: &str) {}
