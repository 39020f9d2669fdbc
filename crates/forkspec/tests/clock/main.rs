//! A fork's own clock.

mod calls;
#[path = "../project/mod.rs"]
mod project;
mod refusals;
mod runtimes;
mod start;
mod suite;

/// Defines `debian(packages)`, which begins a Dockerfile, and `image(content)`, which builds in src.
const IMAGES: &str = r#"
    const image = (content) => ({ type: "dockerfile", content, context: "src" });
    const debian = (packages) =>
      `FROM forkspec/debian\nRUN apt-get update && apt-get install -y --no-install-recommends ${packages}\n`;
    const HOUR = 3600_000, DAY = 24 * HOUR;"#;
