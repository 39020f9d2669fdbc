//! A line of /proc/PID/maps.

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ProcMapping<'a> {
    pub start: u64,
    pub end: u64,
    /// Such as `r-xp`.
    pub rights: &'a str,
    pub offset: u64,
    pub name: &'a str,
}

impl<'a> ProcMapping<'a> {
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

    /// Those of /proc/PID/smaps, each with the bytes of anonymous memory in it and its `VmFlags`.
    pub fn in_detail(smaps: &'a str) -> impl Iterator<Item = (Self, u64, &'a str)> {
        let (mut current, mut anonymous) = (None, 0);
        smaps.lines().filter_map(move |line| {
            current = current.or_else(|| Self::parse(line));
            if let Some(size) = line.strip_prefix("Anonymous:") {
                anonymous = size.trim_end_matches("kB").trim().parse::<u64>().ok()? << 10;
            }
            let flags = line.strip_prefix("VmFlags:")?;
            Some((current.take()?, anonymous, flags))
        })
    }
}
