//! The timers of `timer_create`, as /proc lists them and as their processes see them.

use std::io;
use std::time::Duration;

use super::processes::Process;
use super::tracer::{Argument, LentThread};
use crate::system::status::{field, unreadable};

pub struct PosixTimer {
    pub process: i32,
    pub id: i32,
    pub clock: i32,
    /// Its signal as a set, which is empty if it sends none.
    pub signal: u64,
    pub is_for_a_thread: bool,
}

/// A `struct itimerspec`.
#[derive(Clone, Copy, Default)]
pub struct TimerSetting {
    pub interval: Duration,
    /// Zero if the timer is stopped.
    pub value: Duration,
}

impl PosixTimer {
    pub fn all_of(process: &Process) -> io::Result<Vec<Self>> {
        Self::parse(process.id, &process.read("timers")?).ok_or_else(unreadable)
    }

    fn parse(process: i32, listing: &str) -> Option<Vec<Self>> {
        let listing = format!("\n{listing}");
        let timer = |text: &str| {
            let number: u32 = field(text, "signal")?.split_once('/')?.0.parse().ok()?;
            let notify = field(text, "notify")?;
            let is_sent = !notify.starts_with("none") && (1..=64).contains(&number);
            Some(Self {
                process,
                id: text.lines().next()?.parse().ok()?,
                clock: field(text, "ClockID")?.parse().ok()?,
                signal: if is_sent { 1 << (number - 1) } else { 0 },
                is_for_a_thread: notify.contains("/tid."),
            })
        };
        listing.split("\nID: ").skip(1).map(timer).collect()
    }

    pub fn get(&self, caller: &LentThread) -> io::Result<TimerSetting> {
        let room = TimerSetting::default().encode();
        let arguments = [Argument::Number(self.id.into()), Argument::Bytes(&room)];
        caller.ask(libc::SYS_timer_gettime, &arguments).map(|bytes| TimerSetting::decode(&bytes))
    }
}

impl TimerSetting {
    /// Gives the setting that it replaces.
    pub fn apply(self, caller: &LentThread, timer: i32, flags: i32) -> io::Result<Self> {
        let bytes = self.encode();
        let [timer, flags] = [timer, flags].map(|number| Argument::Number(number.into()));
        let arguments = [timer, flags, Argument::Bytes(&bytes), Argument::Bytes(&bytes)];
        caller.ask(libc::SYS_timer_settime, &arguments).map(|bytes| Self::decode(&bytes))
    }

    /// As a `struct itimerval`.
    pub fn in_microseconds(self) -> Vec<u8> {
        self.encode_in(1000)
    }

    pub fn from_microseconds(bytes: &[u8]) -> Self {
        Self::decode_in(bytes, 1000)
    }

    fn encode(self) -> Vec<u8> {
        self.encode_in(1)
    }

    fn decode(bytes: &[u8]) -> Self {
        Self::decode_in(bytes, 1)
    }

    /// `unit` is in nanoseconds.
    fn encode_in(self, unit: u32) -> Vec<u8> {
        let words = |time: Duration| [time.as_secs(), (time.subsec_nanos() / unit).into()];
        [self.interval, self.value].into_iter().flat_map(words).flat_map(u64::to_ne_bytes).collect()
    }

    fn decode_in(bytes: &[u8], unit: u32) -> Self {
        let word = |place: usize| u64::from_ne_bytes(bytes.as_chunks().0[place]);
        let time = |place| Duration::new(word(place), word(place + 1) as u32 * unit);
        Self { interval: time(0), value: time(2) }
    }
}
