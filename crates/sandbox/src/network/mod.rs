//! A fork's network: a bridge in a namespace of its own, with one port for each container.
//! Nothing joins it to the host, and no container has a default route.

mod namespace;
mod netlink;
pub mod tcp;

use std::fs;
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::os::fd::{AsFd, AsRawFd};
use std::time::{Duration, Instant};

use libc::{IFLA_ADDRESS, IFLA_IFNAME, IFLA_INFO_DATA, IFLA_INFO_KIND, IFLA_LINKINFO};
use serde::{Deserialize, Serialize};

pub use self::namespace::NetNamespace;
pub use self::netlink::{Body, Netlink};

const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(172, 18, 0, 2);
const PREFIX_BITS: u8 = 16;

// Interface indexes. The two ends of a veth pair must differ, or the kernel takes up to a second
// to notice that the link is up.
const LOOPBACK: u32 = 1;
const BRIDGE: u32 = 100;
const ETH0: u32 = 100;
const FIRST_PORT: u32 = 200;

const VETH_INFO_PEER: u16 = 1;
const IFLA_BR_MCAST_SNOOPING: u16 = 23;
const TCA_BPF_OPS_LEN: u16 = 4;
const TCA_BPF_OPS: u16 = 5;
const TCA_BPF_FLAGS: u16 = 8;
/// CRIU marks the packet with which it gives a restored socket back its peer's FIN.
const CRIU_MARK: u32 = 0xc114;

/// Paths under /proc/sys/net, in a container's own namespace.
const SETTINGS: [(&str, &str); 3] = [
    // For eth0 alone: loopback is already there, and keeps ::1.
    ("ipv6/conf/default/disable_ipv6", "1"),
    // Go listens with MPTCP where it can, and CRIU can't dump that.
    ("mptcp/enabled", "0"),
    // As in Docker, any user may listen on port 80.
    ("ipv4/ip_unprivileged_port_start", "0"),
];

/// In the bridge's namespace, for those that are made from inside it. A dump walks a container's
/// tables of sockets several times, and without these they are the host's, which are huge.
const BRIDGE_SETTINGS: [(&str, &str); 3] =
    [SETTINGS[0], ("ipv4/tcp_child_ehash_entries", "4096"), ("ipv4/udp_child_hash_entries", "256")];

/// The address of a fork's container, by its place. It is the same in every fork.
pub fn address(place: usize) -> Ipv4Addr {
    Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + place as u32)
}

/// Whether it is a multicast address, or a broadcast address in a container.
pub fn is_for_many(address: IpAddr) -> bool {
    let all_of = |network: Ipv4Addr, bits: u8| network | Ipv4Addr::from_bits(u32::MAX >> bits);
    let broadcasts =
        [Ipv4Addr::BROADCAST, all_of(FIRST_ADDRESS, PREFIX_BITS), all_of(Ipv4Addr::LOCALHOST, 8)];
    address.is_multicast() || broadcasts.map(IpAddr::from).contains(&address)
}

fn hardware_address(place: usize) -> Vec<u8> {
    [&[0x02, 0x42][..], &address(place).octets()].concat()
}

/// Who is on the bridge, and who can't reach whom.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Topology {
    pub size: usize,
    /// Pairs of places.
    pub cuts: Vec<(usize, usize)>,
}

impl Topology {
    pub fn is_cut(&self, place: usize, peer: IpAddr) -> bool {
        self.cuts
            .iter()
            .any(|&(a, b)| (a == place && address(b) == peer) || (b == place && address(a) == peer))
    }

    /// Tells a container every other's hardware address for good, since an ARP request lost while
    /// the bridge is down would stall a connection for a second. For one that it is cut off from
    /// it gets an address that nobody has, so its packets vanish as on a broken cable.
    pub fn apply(&self, place: usize, container: &NetNamespace) -> io::Result<()> {
        let netlink = container.visit(Netlink::open)?;
        for other in (0..self.size).filter(|&other| other != place) {
            let mut hardware = hardware_address(other);
            hardware[1] += u8::from(self.is_cut(place, address(other).into()));
            let state = libc::NUD_PERMANENT.to_ne_bytes();
            let entry =
                Body::new(&[&[libc::AF_INET as u8, 0, 0, 0], &ETH0.to_ne_bytes(), &state, &[0; 2]])
                    .with(libc::NDA_DST, address(other).octets())
                    .with(libc::NDA_LLADDR, hardware);
            netlink.replace(libc::RTM_NEWNEIGH, entry)?;
        }
        Ok(())
    }
}

pub struct Bridge {
    namespace: NetNamespace,
}

impl Bridge {
    /// It starts down.
    pub fn new() -> io::Result<Self> {
        let namespace = NetNamespace::new()?;
        let data = Body::new(&[]).with(IFLA_BR_MCAST_SNOOPING, [0]);
        let bridge = link(BRIDGE, Some(false)).with_text(IFLA_IFNAME, "bridge");
        configure(&namespace, BRIDGE_SETTINGS)?
            .create(libc::RTM_NEWLINK, of_kind(bridge, "bridge", data))?;
        Ok(Self { namespace })
    }

    /// Whatever makes a container's network namespace is started in here.
    pub fn visit<T>(&self, step: impl FnOnce() -> T) -> io::Result<T> {
        self.namespace.visit(|| Ok(step()))
    }

    pub fn set_up(&self, up: bool) -> io::Result<()> {
        self.namespace.visit(Netlink::open)?.change(libc::RTM_SETLINK, link(BRIDGE, Some(up)))
    }

    /// Gives a container's empty namespace its loopback and eth0.
    pub fn connect(
        &self,
        place: usize,
        container: &NetNamespace,
        topology: &Topology,
    ) -> io::Result<()> {
        let (inside, outside) =
            (configure(container, SETTINGS)?, self.namespace.visit(Netlink::open)?);
        let port = FIRST_PORT + place as u32;
        let one_queue = |link: Body| {
            link.with_number(libc::IFLA_NUM_TX_QUEUES, 1).with_number(libc::IFLA_NUM_RX_QUEUES, 1)
        };
        let eth0 = one_queue(link(ETH0, None))
            .with_text(IFLA_IFNAME, "eth0")
            .with(IFLA_ADDRESS, hardware_address(place))
            .with_number(libc::IFLA_NET_NS_FD, container.as_fd().as_raw_fd() as u32);
        let pair = one_queue(link(port, Some(true)))
            .with_text(IFLA_IFNAME, &format!("port{place}"))
            .with_number(libc::IFLA_MASTER, BRIDGE);
        let pair = of_kind(pair, "veth", Body::new(&[]).with(VETH_INFO_PEER, eth0));
        outside.create(libc::RTM_NEWLINK, pair)?;

        inside.change(libc::RTM_SETLINK, link(LOOPBACK, Some(true)))?;
        inside.change(libc::RTM_SETLINK, link(ETH0, Some(true)))?;
        let own = Body::new(&[&[libc::AF_INET as u8, PREFIX_BITS, 0, 0], &ETH0.to_ne_bytes()]);
        inside.create(libc::RTM_NEWADDR, own.with(libc::IFA_LOCAL, address(place).octets()))?;
        topology.apply(place, container)?;
        wait_for_carrier(&outside, port)?;
        wait_for_carrier(&inside, ETH0)
    }
}

/// Drops, or passes again, all that a container sends to itself, but for CRIU's own packets.
pub fn block_loopback(container: &NetNamespace, blocked: bool) -> io::Result<()> {
    const CLSACT: u32 = 0xffff_fff1;
    const EGRESS: u32 = 0xffff_fff3;
    let header = |handle, parent, info| Body::of_words(&[0, LOOPBACK, handle, parent, info]);
    let netlink = container.visit(Netlink::open)?;
    let queue = header(0xffff_0000, CLSACT, 0).with_text(libc::TCA_KIND, "clsact");
    if !blocked {
        return netlink.change(libc::RTM_DELQDISC, queue);
    }
    netlink.create(libc::RTM_NEWQDISC, queue)?;

    let op = |code: u32, otherwise: u8, k: u32| {
        [&(code as u16).to_ne_bytes()[..], &[0, otherwise], &k.to_ne_bytes()].concat()
    };
    let (pass, drop, direct_action) = (0, 2, 1);
    let mark = (libc::SKF_AD_OFF + libc::SKF_AD_MARK) as u32;
    let program = [
        op(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, mark),
        op(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, CRIU_MARK),
        op(libc::BPF_RET, 0, pass),
        op(libc::BPF_RET, 0, drop),
    ];
    let options = Body::new(&[])
        .with(TCA_BPF_OPS_LEN, (program.len() as u16).to_ne_bytes())
        .with(TCA_BPF_OPS, program.concat())
        .with_number(TCA_BPF_FLAGS, direct_action);
    let every_protocol = 1 << 16 | u32::from((libc::ETH_P_ALL as u16).to_be());
    let filter = header(0, EGRESS, every_protocol).with_text(libc::TCA_KIND, "bpf");
    netlink.create(libc::RTM_NEWTFILTER, filter.with(libc::TCA_OPTIONS, options))
}

fn configure(namespace: &NetNamespace, settings: [(&str, &str); 3]) -> io::Result<Netlink> {
    namespace.visit(|| {
        for (name, value) in settings {
            match fs::write(format!("/proc/sys/net/{name}"), value) {
                // This kernel lacks the feature.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                result => result?,
            }
        }
        Netlink::open()
    })
}

/// A `struct ifinfomsg`, which may turn the link on or off.
fn link(index: u32, up: Option<bool>) -> Body {
    let flag = |set: bool| if set { libc::IFF_UP as u32 } else { 0 };
    Body::of_words(&[0, index, flag(up == Some(true)), flag(up.is_some())])
}

fn of_kind(link: Body, kind: &str, data: Body) -> Body {
    let info = Body::new(&[]).with_text(IFLA_INFO_KIND, kind).with(IFLA_INFO_DATA, data);
    link.with(IFLA_LINKINFO, info)
}

/// The kernel starts a link in the background, and drops packets until then.
fn wait_for_carrier(netlink: &Netlink, index: u32) -> io::Result<()> {
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(10) {
        let state = netlink.get(libc::RTM_GETLINK, link(index, None))?;
        if i32::from_ne_bytes([state[8], state[9], state[10], state[11]]) & libc::IFF_RUNNING != 0 {
            return Ok(());
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    Err(io::Error::other("a link never came up"))
}
