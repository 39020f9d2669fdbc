//! Compares a resource's values before and after.
//!
//! They stay JSON text: a parsed number is rounded, and two that differ could then look equal.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

/// A value, or `None` where there is none.
type Json<'a> = Option<&'a RawValue>;

#[derive(Debug, Default, PartialEq)]
pub struct Difference {
    /// Whether anything known differs. It can be true with no field to name.
    pub differs: bool,
    pub has_unknown: bool,
    pub changed: Vec<String>,
    pub unknown: Vec<String>,
}

/// `unknown` has the shape of `after`, with `true` where a value is known only after the apply.
pub fn difference(before: Json, after: Json, unknown: Json) -> Difference {
    let mut found = Difference { has_unknown: any_marked(unknown), ..Difference::default() };
    if !found.has_unknown && text(before) == text(after) {
        return found;
    }
    let are_objects = [before, after].iter().all(|&it| text(it).starts_with('{'));
    let has_fields = are_objects && !is_marked(unknown);
    let Some(fields) = aligned([before, after, unknown]).filter(|_| has_fields) else {
        return Difference { differs: differ(before, after, unknown), ..found };
    };
    for (key, values @ [_, _, unknown]) in fields {
        let is_changed = member_differs(&key, values);
        let Key::Field(name) = key else { continue };
        if any_marked(unknown) {
            found.unknown.push(name.clone());
        }
        if is_changed {
            found.changed.push(name);
        }
    }
    Difference { differs: !found.changed.is_empty(), ..found }
}

/// Whether two trees of sensitivity marks mark different places. Empty branches don't count.
pub fn marks_differ(before: Json, after: Json) -> bool {
    let mut members = aligned([before, after]).into_iter().flatten();
    is_marked(before) != is_marked(after)
        || members.any(|(_, [before, after])| marks_differ(before, after))
}

fn member_differs(key: &Key, [before, after, unknown]: [Json; 3]) -> bool {
    // An unknown field is left out of `after`; an unknown element keeps its place.
    let excused = matches!(key, Key::Field(_)) && is_marked(unknown);
    (before.is_some() != after.is_some() && !excused) || differ(before, after, unknown)
}

fn differ(before: Json, after: Json, unknown: Json) -> bool {
    let (old, new) = (text(before), text(after));
    if is_marked(unknown) || old == new {
        return false;
    }
    match (old.as_bytes()[0], new.as_bytes()[0]) {
        (b'{', b'{') | (b'[', b'[') => aligned([before, after, unknown])
            .is_none_or(|members| members.iter().any(|(key, &values)| member_differs(key, values))),
        // One string has several spellings.
        (b'"', b'"') => match [old, new].map(serde_json::from_str::<String>) {
            [Ok(old), Ok(new)] => old != new,
            _ => true,
        },
        _ => true,
    }
}

fn text(value: Json<'_>) -> &str {
    value.map_or("null", RawValue::get)
}

fn is_marked(marks: Json) -> bool {
    text(marks) == "true"
}

fn any_marked(marks: Json) -> bool {
    let may_be = text(marks).contains("true");
    // Marks that can't be taken apart count as marked.
    let inside = || aligned([marks]).is_none_or(|all| all.into_values().flatten().any(any_marked));
    may_be && (is_marked(marks) || inside())
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Field(String),
    Index(usize),
}

/// The members of several values, side by side under each key that any of them has. A scalar has
/// none. `None` means that a key is not valid Unicode.
fn aligned<const N: usize>(values: [Json<'_>; N]) -> Option<BTreeMap<Key, [Json<'_>; N]>> {
    let mut members = BTreeMap::new();
    for (side, text) in values.map(text).into_iter().enumerate() {
        let mut add = |key, value| members.entry(key).or_insert([None; N])[side] = Some(value);
        if text.starts_with('{') {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
            fields.into_iter().for_each(|(name, value)| add(Key::Field(name), value));
        } else if text.starts_with('[') {
            let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            items.into_iter().enumerate().for_each(|(at, value)| add(Key::Index(at), value));
        }
    }
    Some(members)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn raw(text: &str) -> Json<'_> {
        Some(serde_json::from_str(text).unwrap())
    }

    fn names(before: &str, after: &str, unknown: &str) -> [String; 2] {
        let found = difference(raw(before), raw(after), raw(unknown));
        [found.changed.join(","), found.unknown.join(",")]
    }

    #[test]
    fn numbers_are_never_rounded() {
        let (before, after) = (r#"{"n":100000000000000000000}"#, r#"{"n":100000000000000000001}"#);
        assert_eq!(names(before, after, "{}"), ["n", ""]);
    }

    #[test]
    fn an_unknown_part_excuses_only_itself() {
        let (before, mark) = (r#"{"tags":{"a":1,"b":2}}"#, r#"{"tags":{"a":true}}"#);
        assert_eq!(names(before, r#"{"tags":{"b":2}}"#, mark), ["", "tags"]);
        assert_eq!(names(before, r#"{"tags":{"b":3}}"#, mark), ["tags", "tags"]);
        let (before, mark) = (r#"{"ids":[1]}"#, r#"{"ids":[false,true]}"#);
        assert_eq!(names(before, r#"{"ids":[1,null]}"#, mark), ["ids", "ids"]);
    }

    #[test]
    fn spelling_is_no_difference() {
        assert_eq!(names(r#"{"a":"\u003c","b":[ 1 ]}"#, r#"{"b":[1],"a":"<"}"#, "{}"), ["", ""]);
    }

    #[test]
    fn empty_branches_are_not_marks() {
        assert!(!marks_differ(raw(r#"{"a":true}"#), raw(r#"{"a":true,"b":[],"c":[false]}"#)));
        assert!(marks_differ(raw(r#"{"a":[true,false]}"#), raw(r#"{"a":[false,true]}"#)));
    }

    fn value() -> impl Strategy<Value = Value> {
        let leaves = [json!(null), json!(true), json!(0), json!(""), json!("null")];
        proptest::sample::select(leaves.to_vec()).prop_recursive(3, 8, 2, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..2).prop_map(Value::from),
                prop::collection::vec(("[ab]", inner), 0..2).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

        #[test]
        fn values_differ_exactly_when_they_are_unequal(old in value(), new in value()) {
            let (before, after) = (old.to_string(), format!("{new:#}"));
            prop_assert_eq!(difference(raw(&before), raw(&after), None).differs, old != new);
        }
    }
}
