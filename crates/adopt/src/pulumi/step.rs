//! One step of a preview. The digest and the event stream name its parts differently.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

/// What Pulumi writes, as JSON, for a value that is unknown until the update.
const UNKNOWN_VALUE: &str = "\"04da6b54-80e4-46f7-96ec-b56ff0331ba9\"";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Op {
    Same,
    Create,
    Update,
    Delete,
    Replace,
    CreateReplacement,
    DeleteReplaced,
    Read,
    ReadReplacement,
    Refresh,
    Discard,
    DiscardReplaced,
    RemovePendingReplace,
    Import,
    ImportReplacement,
    /// Gives a provider an extension. It has no URN, and touches no resource.
    ExtendParameterize,
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PreviewStep {
    pub op: Op,
    pub urn: String,
    #[serde(alias = "oldState")]
    pub old: Option<ResourceState>,
    #[serde(alias = "newState")]
    pub new: Option<ResourceState>,
    #[serde(alias = "diffReasons")]
    diffs: Option<Vec<String>>,
    #[serde(alias = "replaceReasons")]
    keys: Option<Vec<String>>,
    detailed_diff: Option<BTreeMap<String, IgnoredAny>>,
}

#[derive(Deserialize)]
pub struct ResourceState {
    #[serde(default)]
    pub custom: bool,
    pub parent: Option<String>,
    #[serde(default, rename = "inputs", deserialize_with = "unknown_inputs")]
    unknown_inputs: Vec<String>,
}

fn unknown_inputs<'de, D: serde::Deserializer<'de>>(json: D) -> Result<Vec<String>, D::Error> {
    let inputs = Option::<BTreeMap<String, Box<RawValue>>>::deserialize(json)?.unwrap_or_default();
    Ok(inputs.into_iter().filter(|(_, it)| it.get() == UNKNOWN_VALUE).map(|it| it.0).collect())
}

impl PreviewStep {
    /// The top-level fields that the provider says differ.
    pub fn fields(&self) -> impl Iterator<Item = String> {
        let listed = self.diffs.iter().chain(&self.keys).flatten();
        let detailed = self.detailed_diff.iter().flat_map(BTreeMap::keys);
        listed.chain(detailed).map(|path| top_level(path))
    }

    pub fn is_unknown(&self, field: &String) -> bool {
        self.new.as_ref().is_some_and(|state| state.unknown_inputs.contains(field))
    }
}

/// The first part of a property path: `tags.key`, `rules[0]` or `["odd.name"].key`.
fn top_level(path: &str) -> String {
    let name = match path.strip_prefix('[') {
        Some(quoted) => {
            serde_json::Deserializer::from_str(quoted).into_iter().next().and_then(Result::ok)
        }
        None => path.split(['.', '[']).next().map(str::to_owned),
    };
    name.unwrap_or_else(|| "?".to_owned())
}

/// `urn:pulumi:STAGE::PROJECT::PARENT_TYPE$TYPE::NAME`
pub struct Urn<'a> {
    pub stage: &'a str,
    pub project: &'a str,
    pub resource_type: &'a str,
}

impl<'a> Urn<'a> {
    pub fn parse(urn: &'a str) -> Option<Self> {
        let mut parts = urn.strip_prefix("urn:pulumi:")?.splitn(4, "::");
        let (stage, project, types) = (parts.next()?, parts.next()?, parts.next()?);
        parts.next()?;
        Some(Self { stage, project, resource_type: types.rsplit('$').next()? })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_path_keeps_only_its_first_part() {
        let paths =
            ["tags.secret", "rules[0].secret", r#"env["a.b"]"#, r#"["a.\"b"].c"#, "[secret"];
        assert_eq!(paths.map(super::top_level), ["tags", "rules", "env", "a.\"b", "?"]);
    }
}
