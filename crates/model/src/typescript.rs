//! Generates the SDK's wire types, and checks that the committed file is current.

use ts_rs::TS;

use crate::{Location, Problem, environment, event, fake, suite, wire};

macro_rules! declarations {
    ($($type:ty),* $(,)?) => { [$(format!("export {}\n", <$type>::decl())),*].join("\n") };
}

#[test]
fn the_sdk_has_the_current_wire_types() {
    let types = declarations![
        serde_json::Value,
        Location,
        Problem,
        environment::Environment,
        environment::Service,
        environment::Adapter,
        environment::ImageSource,
        environment::Build,
        environment::BuildSecret,
        environment::Dockerfile,
        environment::ReadyCheck,
        environment::Volume,
        environment::File,
        environment::Route,
        fake::Fake,
        fake::Replay,
        fake::Matching,
        fake::Mode,
        fake::UpstreamRequest,
        fake::UpstreamResponse,
        event::AttachmentKind,
        suite::Discovery,
        suite::Suite,
        suite::TestDefinition,
        event::Event,
        event::Detail,
        event::Text,
        event::Failure,
        wire::ToHarness,
        wire::FromHarness,
        wire::ShownText,
        wire::Request,
        wire::Reply,
    ];
    let command = "UPDATE_WIRE=1 cargo test -p forkspec-model";
    let generated = format!("// Generated from crates/model by `{command}`.\n\n{types}");
    let generated: String = generated.lines().flat_map(|line| [line.trim_end(), "\n"]).collect();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../sdk/src/wire.ts");
    if std::env::var_os("UPDATE_WIRE").is_some() {
        std::fs::write(path, &generated).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == generated,
        "{path} is stale: run `{command}`"
    );
}
