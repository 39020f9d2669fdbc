//! A line of /proc/PID/maps.

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mapping<'a> {
    pub start: u64,
    pub end: u64,
    /// Such as `r-xp`.
    pub rights: &'a str,
    pub offset: u64,
    pub name: &'a str,
}

impl<'a> Mapping<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let hex = |text| u64::from_str_radix(text, 16).ok();
        Some(Self {
            start: hex(start)?,
            end: hex(end)?,
            rights: fields.next()?,
            offset: hex(fields.next()?)?,
            name: fields.nth(2).unwrap_or_default().trim_start(),
        })
    }
}
