//! PostgreSQL's parameters and errors, as text.

use jiff::SignedDuration;
use jiff::civil::{DateTime, datetime};
use pgwire::messages::extendedquery::Bind;
use pgwire::messages::response::ErrorResponse;
use uuid::Uuid;

use crate::text::{self, LONG, VALUES};

const EPOCH: DateTime = datetime(2000, 1, 1, 0, 0, 0, 0);
const BINARY: i16 = 1;

// The numbers of types in `pg_type`.
const BOOL: u32 = 16;
const INT8: u32 = 20;
const INT2: u32 = 21;
const INT4: u32 = 23;
const FLOAT4: u32 = 700;
const FLOAT8: u32 = 701;
const DATE: u32 = 1082;
const TIMESTAMP: u32 = 1114;
const TIMESTAMPTZ: u32 = 1184;
const UUID: u32 = 2950;
const JSONB: u32 = 3802;

pub fn params(
    Bind { parameters, parameter_format_codes: formats, .. }: &Bind,
    types: &[u32],
) -> Vec<Option<String>> {
    let show = |(index, bytes): (usize, &Option<bytes::Bytes>)| {
        // One format stands for all.
        let (bytes, format) = (bytes.as_ref()?, formats.get(index).or(formats.first()));
        let kind = types.get(index).filter(|_| format == Some(&BINARY));
        Some(
            kind.and_then(|kind| binary(*kind, bytes))
                .unwrap_or_else(|| text::value(bytes, bytes.len())),
        )
    };
    parameters.iter().take(VALUES).enumerate().map(show).collect()
}

fn binary(kind: u32, bytes: &[u8]) -> Option<String> {
    let int4 = || bytes.try_into().ok().map(i32::from_be_bytes);
    let int8 = || bytes.try_into().ok().map(i64::from_be_bytes);
    let time = || EPOCH.checked_add(SignedDuration::from_micros(int8()?)).ok();
    Some(match kind {
        BOOL => (*bytes.first()? != 0).to_string(),
        INT2 => i16::from_be_bytes(bytes.try_into().ok()?).to_string(),
        INT4 => int4()?.to_string(),
        INT8 => int8()?.to_string(),
        FLOAT4 => f32::from_bits(int4()? as u32).to_string(),
        FLOAT8 => f64::from_bits(int8()? as u64).to_string(),
        DATE => {
            let days = SignedDuration::from_hours(i64::from(int4()?) * 24);
            EPOCH.checked_add(days).ok()?.date().to_string()
        }
        TIMESTAMP => time()?.to_string(),
        TIMESTAMPTZ => format!("{}Z", time()?),
        UUID => Uuid::from_slice(bytes).ok()?.to_string(),
        JSONB => text::value(bytes.get(1..)?, bytes.len()),
        _ => return None,
    })
}

/// Its message with its code, and on more lines its detail and its hint.
pub fn error(ErrorResponse { fields, .. }: &ErrorResponse) -> String {
    let field = |code: u8| fields.iter().find(|(own, _)| *own == code).map(|(_, text)| &**text);
    let first = format!("{} ({})", field(b'M').unwrap_or("error"), field(b'C').unwrap_or("?"));
    let lines = Vec::from_iter([Some(&*first), field(b'D'), field(b'H')].into_iter().flatten());
    text::shorten(lines.join("\n").as_bytes(), LONG)
}
