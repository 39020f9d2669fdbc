//! Finds the multicast groups that a socket has joined. The kernel lists them only by interface.

use std::fs::File;
use std::io;
use std::net::{IpAddr, Ipv6Addr};

use crate::kernel_state::inspect::{Processes, sockopt};

/// The sizes of a `struct group_req`, and of a `struct group_filter`, which starts like it.
const REQUEST_BYTES: usize = 136;
const FILTER_BYTES: usize = 272;

/// An interface's index, and an address.
pub type Group = (u32, IpAddr);

pub fn groups(processes: &Processes) -> io::Result<Vec<Group>> {
    let agent = processes.agent()?;
    // A kernel may lack either.
    let [old, new] = ["net/igmp", "net/igmp6"].map(|file| agent.read(file).unwrap_or_default());
    let (mut groups, mut interface) = (Vec::new(), 0);
    for line in old.lines() {
        let first = line.split_whitespace().next().unwrap_or_default();
        match u32::from_str_radix(first, 16) {
            Ok(word) if line.starts_with('\t') => {
                groups.push((interface, word.to_ne_bytes().into()))
            }
            _ => interface = first.parse().unwrap_or_default(),
        }
    }
    groups.extend(new.lines().filter_map(|line| {
        let mut words = line.split_whitespace();
        let (interface, bits) = (words.next()?.parse().ok()?, words.nth(1)?);
        Some((interface, Ipv6Addr::from_bits(u128::from_str_radix(bits, 16).ok()?).into()))
    }));
    Ok(groups)
}

/// The level and the value of each `MCAST_JOIN_GROUP` that would join it again.
pub fn joined(socket: &File, groups: &[Group]) -> io::Result<Vec<(i32, Vec<u8>)>> {
    let mut requests = Vec::new();
    for (interface, address) in groups {
        let (level, family, place, octets) = match address {
            IpAddr::V4(address) => (libc::SOL_IP, libc::AF_INET, 12, address.octets().to_vec()),
            IpAddr::V6(address) => (libc::SOL_IPV6, libc::AF_INET6, 16, address.octets().to_vec()),
        };
        let mut filter = [0; FILTER_BYTES];
        filter[..4].copy_from_slice(&interface.to_ne_bytes());
        filter[8..10].copy_from_slice(&(family as u16).to_ne_bytes());
        filter[place..][..octets.len()].copy_from_slice(&octets);
        if sockopt::ask(socket, level, libc::MCAST_MSFILTER, &mut filter).is_ok() {
            // Its mode and its count of sources.
            if filter[REQUEST_BYTES..][..8] != [0; 8] {
                return Err(io::Error::other("one filters a multicast group by source"));
            }
            requests.push((level, filter[..REQUEST_BYTES].to_vec()));
        }
    }
    Ok(requests)
}
