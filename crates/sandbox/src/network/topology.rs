//! Who is on a fork's bridge, and who can reach whom.

use std::io;
use std::net::{IpAddr, Ipv4Addr};

use forkspec_model::network::{OUTSIDE, Subnet};
use serde::{Deserialize, Serialize};

use super::{BRIDGE_HARDWARE, Body, ETH0, NetNamespace, Netlink, encode, route};

/// A container's part of the network. The default is that of one which is alone.
#[derive(Debug, Clone, Default)]
pub struct NetworkPlan {
    pub interface: Interface,
    /// More lines for /etc/hosts and for /etc/resolv.conf.
    pub hosts: String,
    pub resolver: String,
}

/// A container's eth0.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Interface {
    /// The first is the one at which the runner reaches it. With none, there is no eth0.
    pub addresses: Vec<Subnet>,
    pub hardware: Option<[u8; 6]>,
    /// It reaches those that share one. With none, it reaches all.
    pub networks: Vec<String>,
    /// Its way to the allowed hosts, if it has one.
    pub outlet: Option<OutletPlan>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OutletPlan {
    pub address: Subnet,
    pub ports: Vec<u16>,
}

impl Default for Interface {
    fn default() -> Self {
        let addresses = vec![Subnet::new(Ipv4Addr::new(172, 18, 0, 2), 16)];
        Self { addresses, hardware: None, networks: Vec::new(), outlet: None }
    }
}

impl Interface {
    pub fn address(&self) -> IpAddr {
        self.addresses[0].address
    }

    pub(super) fn hardware(&self) -> [u8; 6] {
        let (_, own) = encode(self.address());
        self.hardware.unwrap_or([0x02, 0x42, own[0], own[1], own[2], own[3]])
    }

    fn is_apart_from(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.networks, &other.networks);
        !ours.is_empty() && !theirs.is_empty() && !ours.iter().any(|it| theirs.contains(it))
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Topology {
    /// By the containers' places.
    pub interfaces: Vec<Interface>,
    /// Pairs of places.
    pub cuts: Vec<(usize, usize)>,
}

impl Topology {
    pub fn place_of(&self, address: IpAddr) -> Option<usize> {
        let has = |it: &Interface| it.addresses.iter().any(|own| own.address == address);
        self.interfaces.iter().position(has)
    }

    pub fn is_cut(&self, place: usize, peer: IpAddr) -> bool {
        let has = |pair| self.cuts.contains(&pair);
        self.place_of(peer).is_some_and(|other| has((place, other)) || has((other, place)))
    }

    /// Tells a container every other's hardware address for good, since an ARP request lost while
    /// the bridge is down would stall a connection for a second. For one that it is cut off from
    /// it gets an address that nobody has, so its packets vanish as on a broken cable. To one with
    /// which it shares no network it has no route.
    pub fn apply(&self, place: usize, container: &NetNamespace) -> io::Result<()> {
        let (netlink, own) = (container.visit(Netlink::open)?, &self.interfaces[place]);
        if own.addresses.is_empty() {
            return Ok(());
        }
        let neighbour = |address: IpAddr, hardware: [u8; 6]| {
            let (state, (family, octets)) = (libc::NUD_PERMANENT.to_ne_bytes(), encode(address));
            let entry = Body::new(&[&[family, 0, 0, 0], &ETH0.to_ne_bytes(), &state, &[0; 2]])
                .with(libc::NDA_DST, octets)
                .with(libc::NDA_LLADDR, hardware);
            netlink.replace(libc::RTM_NEWNEIGH, entry)
        };
        for other in self.interfaces.iter().filter(|it| *it != own && !it.addresses.is_empty()) {
            let is_cut = self.is_cut(place, other.address());
            let hardware = if is_cut { NOBODY } else { other.hardware() };
            for &Subnet { address, .. } in &other.addresses {
                // Only a network's members are in its IPv6 subnet.
                if address.is_ipv4() && own.is_apart_from(other) {
                    let nowhere = route(Subnet::new(address, 32), libc::RTN_UNREACHABLE);
                    netlink.replace(libc::RTM_NEWROUTE, nowhere)?;
                } else if own.addresses.iter().any(|subnet| subnet.contains(address)) {
                    neighbour(address, hardware)?;
                }
            }
        }
        if let Some(OutletPlan { address: Subnet { address, .. }, .. }) = own.outlet {
            neighbour(address, BRIDGE_HARDWARE)?;
            let out = route(OUTSIDE, libc::RTN_UNICAST).with(libc::RTA_GATEWAY, encode(address).1);
            netlink.replace(libc::RTM_NEWROUTE, out)?;
        }
        Ok(())
    }
}

const NOBODY: [u8; 6] = [0x02, 0x43, 0, 0, 0, 0];
