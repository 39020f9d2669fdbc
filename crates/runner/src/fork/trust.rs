//! The CA that vouches for a fork's names.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use forkspec_gateway::AUTHORITY;
use forkspec_model::{Annotate, Context, Problem, Result};
use forkspec_sandbox::{BUNDLE, CERTIFICATE, Container, Exit, Process};
use serde::{Deserialize, Serialize};

use super::stack::Stack;
use crate::suite::harness::GATEWAY;

const LIMIT: Duration = Duration::from_secs(60);

/// Variables that name the certificates to trust, for programs that ignore the system's bundle.
pub const TRUST_VARIABLES: [(&str, &str); 7] = [
    ("NODE_EXTRA_CA_CERTS", CERTIFICATE),
    ("DENO_CERT", CERTIFICATE),
    ("SSL_CERT_FILE", BUNDLE),
    ("REQUESTS_CA_BUNDLE", BUNDLE),
    ("CURL_CA_BUNDLE", BUNDLE),
    ("AWS_CA_BUNDLE", BUNDLE),
    ("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", BUNDLE),
];

/// A CA, to be carried from one boot to another.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Authority {
    certificate: String,
    /// The harness's file, which also has the key.
    file: String,
}

impl Authority {
    pub fn of(stack: &Stack) -> Result<Self> {
        let file = fs::read_to_string(Self::path(stack)).context("could not read the CA")?;
        Ok(Self { certificate: stack.blueprint().certificate.clone(), file })
    }

    /// Makes it the CA of a fork in whose harness nothing has run, and gives its certificate.
    pub fn put_in(&self, stack: &Stack) -> Result<String> {
        fs::write(Self::path(stack), &self.file).context("could not write the CA")?;
        Ok(self.certificate.clone())
    }

    fn path(stack: &Stack) -> PathBuf {
        stack.fork.root(&stack.harness()).join(&AUTHORITY[1..])
    }
}

/// A variable that is already set stays, and [`install`] adds the CA to the file that it names.
pub fn add_variables(env: &mut BTreeMap<String, String>) {
    for (name, path) in TRUST_VARIABLES {
        env.entry(name.into()).or_insert_with(|| path.into());
    }
}

pub fn install(container: &Container, process: &Process, certificate: &str) -> Result<()> {
    let named = TRUST_VARIABLES.iter().filter_map(|(name, _)| process.env.get(*name));
    let workdir = PathBuf::from(process.workdir.as_deref().unwrap_or("/"));
    let trusted = container.agent.trust(
        certificate,
        named.map(|path| workdir.join(path)).collect(),
        process.clone(),
    );
    trusted.within(format!("service {:?}", container.name()))
}

/// Makes the CA in the harness, and gives its certificate.
pub fn create_authority(harness: &Container) -> Result<String> {
    let process =
        Process { command: vec![GATEWAY.into(), "authority".into()], ..Process::default() };
    let done = harness.agent.exec(process, None, Some(LIMIT))?;
    match done.exit {
        Exit::Code(0) => Ok(done.stdout),
        _ => Err(Problem::new("could not make the environment's CA").detail(done.stderr)),
    }
}
