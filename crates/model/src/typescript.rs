//! Generates the TypeScript side of every format, and checks that the committed files are current.

use regex::Regex;
use ts_rs::TS;

use crate::{
    Location, Problem, api, changes, check, container, coverage, debug, environment, event, fake,
    golden, journal, lifecycle, network, run, shared, suite, traffic, wire,
};

const COMMAND: &str = "UPDATE_WIRE=1 cargo test -p forkspec-model";

macro_rules! constants {
    ($($name:ident),* $(,)?) => {
        [$(format!("export const {} = {:?};\n", stringify!($name), shared::$name)),*].concat()
    };
}

macro_rules! declarations {
    ($($type:ty),* $(,)?) => { [$(format!("export {}\n", <$type>::decl())),*].join("\n") };
}

fn check_current(file: &str, parts: &[&str]) {
    let text = format!("// Generated from crates/model by `{COMMAND}`.\n\n{}", parts.join("\n"));
    // serde_json writes a `u64` as a plain number.
    let text = text.replace("bigint", "number");
    let short_comment = Regex::new(r"/\*\*\n \* (.*)\n \*/").unwrap();
    let text = short_comment.replace_all(&text, "/** $1 */");
    let text: String = text.lines().flat_map(|line| [line.trim_end(), "\n"]).collect();
    let path = format!("{}/../../{file}", env!("CARGO_MANIFEST_DIR"));
    if option_env!("UPDATE_WIRE").is_some() {
        std::fs::write(&path, &text).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == text, "{file} is stale: run `{COMMAND}`");
}

/// ts-rs spells a flattened field's type out. This names it.
fn extending<Whole: TS, Part: TS>() -> String {
    format!("export {}\n", Whole::decl().replace(&Part::inline_flattened(), &Part::name()))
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
        environment::NamedContext,
        environment::Pull,
        environment::StepSettings,
        environment::Dockerfile,
        environment::ReadyCheck,
        environment::Volume,
        environment::File,
        environment::Route,
        container::ContainerSettings,
        container::NetworkMode,
        container::Tmpfs,
        container::Ulimit,
        container::VolumesFrom,
        lifecycle::Lifecycle,
        lifecycle::Restart,
        lifecycle::HealthTimes,
        lifecycle::Hook,
        lifecycle::WatchRule,
        lifecycle::WatchAction,
        network::ServiceNetwork,
        network::Membership,
        network::Addressing,
        network::Subnet,
        network::PublishedPort,
        network::ExtraHost,
        network::AllowedHost,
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
        event::Detail,
        event::Text,
        event::Failure,
        traffic::Traffic,
        traffic::Call,
        traffic::Unread,
        traffic::WhyUnread,
        wire::ToHarness,
        wire::FromHarness,
        wire::JobFailure,
        wire::FailureKind,
        wire::ShownText,
        golden::UpdateMode,
        golden::GoldenUpdate,
        golden::GoldenContent,
        wire::Request,
        wire::Reply,
        api::ApiRequest,
        api::HostInputs,
        api::Welcome,
        api::Isolation,
        api::ForkStatus,
        api::ForkClock,
        api::Findings,
        journal::JournalLine,
        journal::OwnCode,
        check::CheckReport,
        check::CheckFinding,
        check::CheckRule,
        coverage::CoverageRecord,
        coverage::CoverageRecordKind,
        coverage::ScriptRun,
        coverage::V8Function,
        coverage::V8Range,
        debug::ToDebugged,
        debug::FromDebugged,
    ];
    let constants = constants![
        API_VERSION,
        ENVIRONMENT_FILE,
        COVERAGE_LOG,
        COVERAGE_UNWATCHED,
        FAKES_PORT,
        HARNESS,
        EVENT_LIMIT,
        CASSETTE_VERSION,
        CASSETTE_LARGEST_MB,
        CASSETTE_DEEPEST,
        DEBUG_CONTROL,
        DEBUG_VIEW,
        DEBUG_INSPECTOR,
    ];
    let event = extending::<event::Event, event::Detail>();
    let exchange = extending::<traffic::Exchange, traffic::Call>();
    check_current("sdk/src/core/wire.ts", &[&constants, &types, &event, &exchange]);
}

/// The viewer is bundled without the SDK, so it can take only types from there.
#[test]
fn the_viewer_and_the_benchmarks_have_the_current_record_types() {
    let imports = "import type { AttachmentKind, Event, Failure, JsonValue, Location, Problem, Traffic } \
        from \"../../sdk/src/core/wire\";\n";
    let types = declarations![
        run::RunRecord,
        run::TestRecord,
        run::EngineKind,
        run::Status,
        run::Timing,
        run::Step,
        run::LogLine,
        run::ServiceLog,
        run::Attachment,
        run::UnknownHost,
        run::Checkout,
        run::Shard,
        run::ShardFiles,
        run::Reach,
        run::CoveredFile,
        run::CoveredFunction,
        debug::DebugState,
        debug::DebugPhase,
        debug::DebugTarget,
        debug::DebugAddress,
        changes::Changes,
        changes::ChangesBasis,
        changes::Change,
        changes::StoreKind,
        changes::StoreChanges,
        changes::TableChanges,
        changes::SchemaChange,
        changes::RowChange,
        changes::KeyChange,
        changes::KeyState,
        changes::FileChange,
        changes::LineChange,
    ];
    check_current("ui/src/generated.ts", &[imports, &constants![EVENT_LIMIT], &types]);
}
