//! The rules that an environment's services must keep among themselves.

use std::collections::{HashMap, HashSet};

use crate::environment::{Environment, ReadyCheck, Service};
use crate::problem::closest;
use crate::{Problem, Result, problem};

impl Environment {
    pub fn service(&self, name: &str) -> Option<&Service> {
        self.services.iter().find(|service| service.name == name)
    }

    pub fn validate(&self) -> Result<()> {
        let mut acyclic = HashSet::new();
        for service in &self.services {
            self.check_dependencies(service, &mut Vec::new(), &mut acyclic)?;
            check_log_pattern(service).map_err(|problem| problem.at(service.location.clone()))?;
        }
        self.check_containers()?;
        self.check_names()?;
        self.check_network()?;
        self.check_volumes()
    }

    fn check_dependencies<'a>(
        &'a self,
        service: &'a Service,
        path: &mut Vec<&'a str>,
        acyclic: &mut HashSet<&'a str>,
    ) -> Result<()> {
        let name = service.name.as_str();
        if acyclic.contains(name) {
            return Ok(());
        }
        if let Some(start) = path.iter().position(|&earlier| earlier == name) {
            let cycle = path[start..].join(" -> ");
            return Err(problem!("dependsOn makes a cycle: {cycle} -> {name}")
                .at(service.location.clone())
                .help("remove one of them: a service can still call one that starts later"));
        }
        path.push(name);
        for needed in &service.depends_on {
            let dependency = self.service(needed).ok_or_else(|| self.missing(service, needed))?;
            self.check_dependencies(dependency, path, acyclic)?;
        }
        path.pop();
        acyclic.insert(name);
        Ok(())
    }

    fn missing(&self, service: &Service, needed: &str) -> Problem {
        let names: Vec<_> = self.services.iter().map(|service| service.name.as_str()).collect();
        let help = match closest(needed, names.iter().copied()) {
            Some(name) => format!("did you mean {name:?}?"),
            None => format!("add it to `services`, or use one of: {}", names.join(", ")),
        };
        problem!("service {:?} depends on {needed:?}, which is not defined", service.name)
            .at(service.location.clone())
            .help(help)
    }

    fn check_volumes(&self) -> Result<()> {
        let mut sources = HashMap::new();
        for service in &self.services {
            let tmpfs = service.container.tmpfs.iter();
            let mut targets: HashSet<_> =
                tmpfs.map(|it| std::path::Path::new(&it.target)).collect();
            for volume in &service.volumes {
                let problem = |message: String| Problem::new(message).at(service.location.clone());
                if !targets.insert(std::path::Path::new(&volume.target)) {
                    let (name, target) = (&service.name, &volume.target);
                    return Err(problem(format!("service {name:?} has two volumes at {target}"))
                        .help("give each volume a target of its own"));
                }
                if let (Some(name), Some(source)) = (&volume.name, &volume.source)
                    && let Some(other) = sources.insert(name, source)
                    && other != source
                {
                    return Err(problem(format!(
                        "volume {name:?} has two sources: {other:?} and {source:?}"
                    ))
                    .help("give a shared volume its source once"));
                }
            }
        }
        Ok(())
    }
}

fn check_log_pattern(service: &Service) -> Result<()> {
    let Some(ReadyCheck::Log { pattern }) = &service.ready_check else { return Ok(()) };
    regex::Regex::new(pattern).map(drop).map_err(|error| {
        problem!("service {:?}: readyCheck.pattern can't be used", service.name)
            .detail(error.to_string())
            .help("write it without look-around and backreferences")
    })
}
