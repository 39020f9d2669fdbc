//! The parameters of MySQL's binary protocol, as text.

use mysql_common::constants::{ColumnFlags, ColumnType};
use mysql_common::io::ParseBuf;
use mysql_common::value::{BinValue, Value, ValueDeserializer};

use crate::text::{self, VALUES};

/// A type's number, and its flags.
pub type Type = [u8; 2];

const UNSIGNED: u8 = 0x80;
const HAS_COUNT: u8 = 0x08;
/// The numbers of the types that the library can read. It panics on the others.
const READABLE: [std::ops::RangeInclusive<u8>; 2] = [0..=16, 245..=255];

/// Reads what follows the statement's id in an execution. Gives none if any can't be read, as when
/// one was sent ahead.
pub fn params(
    mut rest: ParseBuf,
    count: u16,
    types: &mut Vec<Type>,
    named: bool,
) -> Vec<Option<String>> {
    let mut read = || {
        let flags = rest.checked_eat(5)?[0];
        let has_count = named && (count > 0 || flags & HAS_COUNT != 0);
        let with_attributes = if has_count { rest.checked_eat_lenenc_int()? } else { count.into() };
        values(&mut rest, with_attributes, types, named).filter(|_| rest.is_empty())
    };
    let all = read().unwrap_or_default();
    all.into_iter().take(VALUES.min(count.into())).map(show).collect()
}

/// Gets past the attributes that come before a query's text.
pub fn skip_attributes(rest: &mut ParseBuf) -> Option<()> {
    let (count, _sets) = (rest.checked_eat_lenenc_int()?, rest.checked_eat_lenenc_int()?);
    values(rest, count, &mut Vec::new(), true).map(drop)
}

fn values(
    rest: &mut ParseBuf,
    count: u64,
    types: &mut Vec<Type>,
    named: bool,
) -> Option<Vec<Value>> {
    if count == 0 {
        return Some(Vec::new());
    }
    let nulls = rest.checked_eat(count.div_ceil(8).try_into().ok()?)?;
    if rest.checked_eat_u8()? == 1 {
        let read = |_| {
            let kind = rest.checked_eat(2)?.try_into().ok()?;
            (!named || rest.checked_eat_lenenc_str().is_some()).then_some(kind)
        };
        *types = (0..count).map(read).collect::<Option<_>>()?;
    }
    let read = |(index, &[kind, flags]): (usize, &Type)| {
        if nulls.get(index / 8)? >> (index % 8) & 1 == 1 {
            return Some(Value::NULL);
        }
        let kind = ColumnType::try_from(kind)
            .ok()
            .filter(|_| READABLE.iter().any(|it| it.contains(&kind)))?;
        let flags =
            if flags & UNSIGNED == 0 { ColumnFlags::empty() } else { ColumnFlags::UNSIGNED_FLAG };
        rest.parse::<ValueDeserializer<BinValue>>((kind, flags)).ok().map(|it| it.0)
    };
    types.iter().enumerate().map(read).collect()
}

fn show(value: Value) -> Option<String> {
    match value {
        Value::NULL => None,
        Value::Bytes(bytes) => Some(text::value(&bytes, bytes.len())),
        // The library would overflow on a count of days that no server takes.
        Value::Time(_, 1000.., ..) => Some("(a time)".into()),
        other => Some(other.as_sql(true).trim_matches('\'').into()),
    }
}
