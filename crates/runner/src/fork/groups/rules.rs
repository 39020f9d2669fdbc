//! Which services can be snapshotted without the others.

use std::collections::BTreeSet;

use forkspec_model::environment::ImageSource;

use crate::fork::blueprint::{Blueprint, BuiltService};

/// Who has an address, as a group sees it.
#[derive(Clone, Copy, PartialEq)]
pub enum Party {
    Member,
    Harness,
    /// A multicast or broadcast address.
    Everyone,
    /// Another service, or a real host.
    Stranger,
}

/// A service and all that it depends on.
pub fn with_dependencies(blueprint: &Blueprint, service: &str) -> BTreeSet<String> {
    let (mut found, mut rest) = (BTreeSet::new(), vec![service]);
    while let Some(name) = rest.pop() {
        if found.insert(name.to_owned()) {
            let own = blueprint.environment.service(name).map(|it| &it.depends_on);
            rest.extend(own.into_iter().flatten().map(String::as_str));
        }
    }
    found
}

/// Those of a service's group, if that can be kept apart and could outlast an edit.
pub fn members(blueprint: &Blueprint, head: &str) -> Option<BTreeSet<String>> {
    let names = with_dependencies(blueprint, head);
    let all = blueprint.services.iter().map(|service| &**service);
    let (members, others): (Vec<_>, Vec<_>) = all.partition(|it| names.contains(it.name()));
    let is_tied = |member: &&BuiltService| {
        let mut plans = others.iter().map(|it| &it.plan).chain([&blueprint.harness_plan]);
        plans.any(|other| member.plan.shares_with(other))
    };
    // The files that it opened as it started are known only to the run that started it.
    let is_covered = |member: &&BuiltService| !member.definition.coverage.is_empty();
    let goes_with_them = |other: &&BuiltService| {
        let image = &other.definition.image;
        matches!(image, ImageSource::Dockerfile(_))
            && members.iter().any(|member| member.definition.image == *image)
    };
    let can_be = !members.iter().any(|it| is_tied(it) || is_covered(it));
    (can_be && !others.iter().all(goes_with_them)).then_some(names)
}

/// Whether these contacts, each from one party to another, have left a group to itself. The harness
/// may have called it for a member's setup, unless its gateway may have passed a stranger's call on.
pub fn is_apart(contacts: &[(Party, Party)], has_setup: bool) -> bool {
    use Party::{Everyone, Harness, Member, Stranger};
    contacts.iter().all(|contact| match contact {
        (Member, Member) => true,
        (Harness, Member) => has_setup && !contacts.contains(&(Stranger, Harness)),
        (Member, _) | (_, Member | Everyone) => false,
        _ => true,
    })
}

#[cfg(test)]
mod tests {
    use super::Party::{Everyone, Harness, Member, Stranger};
    use super::*;

    #[test]
    fn a_group_is_apart_until_a_stranger_may_have_reached_it() {
        let among_others = [(Member, Member), (Stranger, Stranger), (Stranger, Harness)];
        assert!(is_apart(&among_others, false));
        for contact in
            [(Stranger, Member), (Member, Stranger), (Member, Harness), (Stranger, Everyone)]
        {
            assert!(!is_apart(&[contact], true));
        }
        assert!(is_apart(&[(Harness, Member)], true) && !is_apart(&[(Harness, Member)], false));
        assert!(!is_apart(&[(Harness, Member), (Stranger, Harness)], true));
    }
}
