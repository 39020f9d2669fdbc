//! The flags of `forkspec adopt`.

use std::path::PathBuf;

/// Prove that adopting live infrastructure changes nothing
#[derive(Debug, clap::Args)]
#[command(after_help = "Exit codes:
  0  no difference: the deploy changes nothing
  1  the deploy would write, create or delete
  2  can't tell, or the check failed")]
pub struct Args {
    /// An OpenTofu, Terraform or Pulumi plan as JSON; `-` reads standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["config", "stage", "profile", "env_file"])]
    pub plan: Option<PathBuf>,

    /// The Alchemy stage to plan [default: $ALCHEMY_STAGE]
    #[arg(long)]
    pub stage: Option<String>,

    /// The Alchemy stack's file
    #[arg(short, long, value_name = "FILE", default_value = "alchemy.run.ts")]
    pub config: PathBuf,

    /// The Alchemy profile whose credentials read the live objects
    #[arg(long)]
    pub profile: Option<String>,

    /// The file of variables that the Alchemy deploy will be given
    #[arg(long, value_name = "FILE")]
    pub env_file: Option<PathBuf>,

    /// List every row, no-ops included
    #[arg(long)]
    pub all: bool,

    /// Print only JSON
    #[arg(long)]
    pub json: bool,

    /// Work in this folder; relative paths start from it
    #[arg(long, value_name = "DIR")]
    pub project: Option<PathBuf>,
}
