//! Finds resources that the plan should have a row for, and hasn't.
//!
//! OpenTofu's JSON has no other sign of `-target`, `-exclude` or `-refresh-only`.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;
use serde_json::Value;

use super::change::Mode;
use crate::plan::{Planned, Row};

#[derive(Deserialize)]
pub struct Configuration {
    #[serde(default)]
    root_module: Module,
}

#[derive(Default, Deserialize)]
struct Module {
    #[serde(default)]
    resources: Vec<Block>,
    #[serde(default)]
    module_calls: BTreeMap<String, Call>,
}

#[derive(Deserialize)]
struct Block {
    address: Box<str>,
    #[serde(default)]
    mode: Mode,
    count_expression: Option<Box<Expression>>,
    for_each_expression: Option<Box<Expression>>,
}

#[derive(Deserialize)]
struct Call {
    #[serde(default)]
    module: Module,
    count_expression: Option<Box<Expression>>,
    for_each_expression: Option<Box<Expression>>,
}

/// Of an expression with references, the plan gives only their names: `var.n` and `var.n + 1`
/// look alike, so a variable's value says nothing about a count.
#[derive(Deserialize)]
struct Expression {
    constant_value: Option<Value>,
}

#[derive(Deserialize)]
pub struct PriorState {
    pub values: Option<Listing>,
}

/// The instances in `planned_values` or in the prior state.
#[derive(Deserialize)]
pub struct Listing {
    #[serde(default)]
    root_module: ListedModule,
}

#[derive(Default, Deserialize)]
struct ListedModule {
    #[serde(default)]
    resources: Vec<Instance>,
    #[serde(default)]
    child_modules: Vec<ListedModule>,
}

#[derive(Deserialize)]
struct Instance {
    address: Box<str>,
    #[serde(default)]
    mode: Mode,
    deposed_key: Option<serde::de::IgnoredAny>,
}

/// How many instances a block has, as far as the plan shows.
#[derive(Clone, Copy)]
enum Count {
    Exactly(usize),
    Computed,
}

impl Count {
    fn of(count: &Option<Box<Expression>>, for_each: &Option<Box<Expression>>) -> Self {
        let Some(expression) = count.as_ref().or(for_each.as_ref()) else {
            return Self::Exactly(1);
        };
        let exact = match &expression.constant_value {
            Some(Value::Number(number)) => number.as_u64().and_then(|n| n.try_into().ok()),
            Some(Value::String(number)) => number.parse().ok(),
            Some(Value::Object(map)) => Some(map.len()),
            Some(Value::Array(set)) => Some(set.len()),
            _ => None,
        };
        exact.map_or(Self::Computed, Self::Exactly)
    }

    fn times(self, other: Self) -> Self {
        match (self, other) {
            (Self::Exactly(a), Self::Exactly(b)) => Self::Exactly(a.saturating_mul(b)),
            (Self::Exactly(0), _) | (_, Self::Exactly(0)) => Self::Exactly(0),
            _ => Self::Computed,
        }
    }
}

pub struct ExpectedResources<'a> {
    pub configuration: Option<&'a Configuration>,
    pub listings: [Option<Listing>; 2],
    /// The plan vouches that it covers every instance, so a computed count with no row is zero.
    pub expanded_everything: bool,
}

impl ExpectedResources<'_> {
    pub fn missing_from(self, rows: &[Row]) -> Vec<Row> {
        let mut missing = self.listed_without_row(rows);
        let mut instances: HashMap<String, usize> = HashMap::new();
        for row in rows.iter().chain(&missing) {
            *instances.entry(without_indexes(&row.fqn)).or_default() += 1;
        }
        let root = self.configuration.map(|it| (String::new(), &it.root_module, Count::Exactly(1)));
        let mut modules = Vec::from_iter(root);
        while let Some((prefix, module, copies)) = modules.pop() {
            for block in module.resources.iter().filter(|block| block.mode == Mode::Managed) {
                let own = Count::of(&block.count_expression, &block.for_each_expression);
                let expected = match copies.times(own) {
                    Count::Exactly(count) => count,
                    Count::Computed => usize::from(!self.expanded_everything),
                };
                let address = format!("{prefix}{}", block.address);
                if instances.get(&address).copied().unwrap_or(0) < expected {
                    missing.push(missing_row(address));
                }
            }
            for (name, call) in &module.module_calls {
                let own = Count::of(&call.count_expression, &call.for_each_expression);
                modules.push((format!("{prefix}module.{name}."), &call.module, copies.times(own)));
            }
        }
        missing
    }

    fn listed_without_row(&self, rows: &[Row]) -> Vec<Row> {
        let mut seen: HashSet<&str> = rows.iter().map(|row| row.fqn.as_str()).collect();
        let mut modules: Vec<_> =
            self.listings.iter().flatten().map(|it| &it.root_module).collect();
        let mut missing = Vec::new();
        while let Some(module) = modules.pop() {
            modules.extend(&module.child_modules);
            for instance in module.resources.iter().filter(|it| it.mode == Mode::Managed) {
                if instance.deposed_key.is_none() && seen.insert(&instance.address) {
                    let row = missing_row(instance.address.to_string());
                    missing.push(Row { state_row: true, ..row });
                }
            }
        }
        missing
    }
}

fn missing_row(address: String) -> Row {
    let resource_type = without_indexes(&address).rsplit('.').nth(1).unwrap_or("").to_owned();
    Row::new(address, resource_type, Planned::Missing)
}

/// `module.a["x]"].t.r[0]` is an instance of `module.a.t.r`.
fn without_indexes(address: &str) -> String {
    let (mut in_index, mut in_key, mut escaped) = (false, false, false);
    let outside = |&c: &char| {
        let was_in_index = in_index;
        match c {
            _ if escaped => escaped = false,
            '"' => in_key = !in_key,
            _ if in_key => escaped = c == '\\',
            '[' | ']' => in_index = c == '[',
            _ => {}
        }
        !was_in_index && !in_index
    };
    address.chars().filter(outside).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn keys_may_hold_dots_brackets_and_quotes() {
        let address = r#"module.a["x].\"[y\\"].module.b[0].t.r["é"]"#;
        assert_eq!(super::without_indexes(address), "module.a.module.b.t.r");
    }
}
