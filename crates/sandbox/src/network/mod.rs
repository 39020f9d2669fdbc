//! A fork's network: a bridge in a namespace of its own, with one port for each container.
//! Nothing joins it to the host, and no container has a default route.

mod contacts;
mod namespace;
mod netlink;
pub mod outlet;
pub mod tap;
pub mod tcp;
mod topology;

use std::fs;
use std::io;
use std::net::IpAddr;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use forkspec_model::network::{OUTSIDE, Subnet};
use libc::{IFLA_ADDRESS, IFLA_IFNAME, IFLA_INFO_DATA, IFLA_INFO_KIND, IFLA_LINKINFO};

pub use self::contacts::{Contact, ContactWatch};
pub use self::namespace::NetNamespace;
pub use self::netlink::{Body, Netlink};
use self::outlet::Outlet;
use self::tap::{Tap, Wire};
pub use self::topology::{Interface, NetworkPlan, OutletPlan, Topology};

const BRIDGE_HARDWARE: [u8; 6] = [0x02, 0x44, 0, 0, 0, 1];

// Interface indexes. The two ends of a veth pair must differ, or the kernel takes up to a second
// to notice that the link is up.
const LOOPBACK: u32 = 1;
const BRIDGE: u32 = 100;
pub const ETH0: u32 = 100;
const FIRST_PORT: u32 = 200;

const VETH_INFO_PEER: u16 = 1;
const IFLA_BR_MCAST_SNOOPING: u16 = 23;
const TCA_BPF_OPS_LEN: u16 = 4;
const TCA_BPF_OPS: u16 = 5;
const TCA_BPF_FLAGS: u16 = 8;
/// CRIU marks the packet with which it gives a restored socket back its peer's FIN.
const CRIU_MARK: u32 = 0xc114;

/// Paths under /proc/sys/net, in a container's own namespace.
const SETTINGS: [(&str, &str); 4] = [
    // For eth0 alone: loopback is already there, and keeps ::1.
    ("ipv6/conf/default/disable_ipv6", "1"),
    // Go listens with MPTCP where it can, and CRIU can't dump that.
    ("mptcp/enabled", "0"),
    // As in Docker, any user may listen on port 80, and ping.
    ("ipv4/ip_unprivileged_port_start", "0"),
    ("ipv4/ping_group_range", "0 2147483647"),
];

/// In place of the first of those. A restored socket can't wait for a check that its address is free.
const IPV6_SETTINGS: [(&str, &str); 3] = [
    ("ipv6/conf/default/disable_ipv6", "0"),
    ("ipv6/conf/default/accept_dad", "0"),
    ("ipv6/conf/default/accept_ra", "0"),
];

/// In the bridge's namespace, for those that are made from inside it. A dump walks a container's
/// tables of sockets several times, and without these they are the host's, which are huge.
const BRIDGE_SETTINGS: [(&str, &str); 3] =
    [SETTINGS[0], ("ipv4/tcp_child_ehash_entries", "4096"), ("ipv4/udp_child_hash_entries", "256")];

/// Whether it is a multicast address, or may be a broadcast address in a container.
pub fn is_for_many(address: IpAddr) -> bool {
    address.is_multicast() || matches!(address, IpAddr::V4(it) if it.octets()[3] == 255)
}

pub struct Bridge {
    namespace: NetNamespace,
    outlet: OnceLock<Arc<Outlet>>,
}

impl Bridge {
    /// It starts down.
    pub fn new() -> io::Result<Self> {
        let namespace = NetNamespace::new()?;
        let data = Body::new(&[]).with(IFLA_BR_MCAST_SNOOPING, [0]);
        let bridge = link(BRIDGE, Some(false)).with_text(IFLA_IFNAME, "bridge");
        configure(&namespace, &BRIDGE_SETTINGS)?
            .create(libc::RTM_NEWLINK, of_kind(bridge, "bridge", data))?;
        Ok(Self { namespace, outlet: OnceLock::new() })
    }

    /// Listens for connections to the allowed hosts, if a container has a way to them.
    pub fn open_outlet(&self, topology: &Topology) -> io::Result<()> {
        let plan = topology.interfaces.iter().find_map(|it| it.outlet.as_ref());
        let Some(plan) = plan.filter(|_| self.outlet().is_none()) else { return Ok(()) };
        let netlink = self.namespace.visit(Netlink::open)?;
        netlink.change(libc::RTM_SETLINK, link(LOOPBACK, Some(true)))?;
        netlink
            .change(libc::RTM_SETLINK, link(BRIDGE, None).with(IFLA_ADDRESS, BRIDGE_HARDWARE))?;
        netlink.replace(libc::RTM_NEWADDR, address(BRIDGE, plan.address))?;
        let own = route(OUTSIDE, libc::RTN_LOCAL).with_number(libc::RTA_OIF, LOOPBACK);
        netlink.replace(libc::RTM_NEWROUTE, own)?;
        let _ = self.outlet.set(Outlet::listen(&self.namespace, &plan.ports)?.into());
        Ok(())
    }

    pub fn outlet(&self) -> Option<&Arc<Outlet>> {
        self.outlet.get()
    }

    /// Whatever makes a container's network namespace is started in here.
    pub fn visit<T>(&self, step: impl FnOnce() -> T) -> io::Result<T> {
        self.namespace.visit(|| Ok(step()))
    }

    pub fn set_up(&self, up: bool) -> io::Result<()> {
        self.namespace.visit(Netlink::open)?.change(libc::RTM_SETLINK, link(BRIDGE, Some(up)))
    }

    pub fn watch_contacts(&self) -> io::Result<ContactWatch> {
        ContactWatch::start(&self.namespace)
    }

    pub fn tap(&self) -> io::Result<Tap> {
        Tap::open(&self.namespace, Wire::Bridge(BRIDGE))
    }

    /// Takes a container's port out of the bridge, or puts it back. Its link stays up, so nothing
    /// in it is told.
    pub fn plug(&self, place: usize, is_in: bool) -> io::Result<()> {
        let master = if is_in { BRIDGE } else { 0 };
        let port = link(FIRST_PORT + place as u32, None).with_number(libc::IFLA_MASTER, master);
        self.namespace.visit(Netlink::open)?.change(libc::RTM_SETLINK, port)
    }

    /// Gives a container's empty namespace its loopback and eth0.
    pub fn connect(
        &self,
        place: usize,
        container: &NetNamespace,
        topology: &Topology,
    ) -> io::Result<()> {
        let (port, interface) = (FIRST_PORT + place as u32, &topology.interfaces[place]);
        let ipv6 = || interface.addresses.iter().map(|it| it.address).filter(IpAddr::is_ipv6);
        let more = if ipv6().next().is_some() { &IPV6_SETTINGS[..] } else { &[] };
        let inside = configure(container, &[&SETTINGS, more].concat())?;
        let outside = self.namespace.visit(Netlink::open)?;
        inside.change(libc::RTM_SETLINK, link(LOOPBACK, Some(true)))?;
        if interface.addresses.is_empty() {
            return Ok(());
        }
        let one_queue = |link: Body| {
            link.with_number(libc::IFLA_NUM_TX_QUEUES, 1).with_number(libc::IFLA_NUM_RX_QUEUES, 1)
        };
        let eth0 = one_queue(link(ETH0, None))
            .with_text(IFLA_IFNAME, "eth0")
            .with(IFLA_ADDRESS, interface.hardware())
            .with_number(libc::IFLA_NET_NS_FD, container.as_fd().as_raw_fd() as u32);
        let pair = one_queue(link(port, Some(true)))
            .with_text(IFLA_IFNAME, &format!("port{place}"))
            .with_number(libc::IFLA_MASTER, BRIDGE);
        let pair = of_kind(pair, "veth", Body::new(&[]).with(VETH_INFO_PEER, eth0));
        outside.create(libc::RTM_NEWLINK, pair)?;

        inside.change(libc::RTM_SETLINK, link(ETH0, Some(true)))?;
        for &own in &interface.addresses {
            inside.create(libc::RTM_NEWADDR, address(ETH0, own)).map_err(|error| match error {
                _ if own.address.is_ipv4() => error,
                _ => io::Error::other(format!("this kernel gives its network no IPv6: {error}")),
            })?;
        }
        topology.apply(place, container)?;
        wait_for_carrier(&outside, port)?;
        wait_for_carrier(&inside, ETH0)?;
        ipv6().try_for_each(|own| wait_until_local(&inside, own))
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

fn configure(namespace: &NetNamespace, settings: &[(&str, &str)]) -> io::Result<Netlink> {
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

/// A `struct ifaddrmsg`.
fn address(link: u32, own: Subnet) -> Body {
    let (family, octets) = encode(own.address);
    let flags = if own.address.is_ipv6() { libc::IFA_F_NODAD as u8 } else { 0 };
    Body::new(&[&[family, own.bits, flags, 0], &link.to_ne_bytes()]).with(libc::IFA_LOCAL, octets)
}

/// An address's family, and its bytes.
fn encode(address: IpAddr) -> (u8, Vec<u8>) {
    match address {
        IpAddr::V4(it) => (libc::AF_INET as u8, it.octets().into()),
        IpAddr::V6(it) => (libc::AF_INET6 as u8, it.octets().into()),
    }
}

/// A `struct rtmsg`.
fn route(to: Subnet, kind: u8) -> Body {
    let (table, scope) = match kind {
        libc::RTN_LOCAL => (libc::RT_TABLE_LOCAL, libc::RT_SCOPE_HOST),
        _ => (libc::RT_TABLE_MAIN, libc::RT_SCOPE_UNIVERSE),
    };
    let (family, octets) = encode(to.first());
    let fields = [family, to.bits, 0, 0, table, libc::RTPROT_STATIC, scope, kind];
    Body::new(&[&fields, &[0; 4]]).with(libc::RTA_DST, octets)
}

fn of_kind(link: Body, kind: &str, data: Body) -> Body {
    let info = Body::new(&[]).with_text(IFLA_INFO_KIND, kind).with(IFLA_INFO_DATA, data);
    link.with(IFLA_LINKINFO, info)
}

/// The kernel starts a link in the background, and drops packets until then.
fn wait_for_carrier(netlink: &Netlink, index: u32) -> io::Result<()> {
    wait_until(|| {
        let state = netlink.get(libc::RTM_GETLINK, link(index, None))?;
        Ok(i32::from_ne_bytes([state[8], state[9], state[10], state[11]]) & libc::IFF_RUNNING != 0)
    })
}

/// The same goes for an IPv6 address.
fn wait_until_local(netlink: &Netlink, own: IpAddr) -> io::Result<()> {
    let (family, octets) = encode(own);
    wait_until(|| {
        let question = Body::new(&[&[family, 128], &[0; 10]]).with(libc::RTA_DST, &octets);
        Ok(netlink.get(libc::RTM_GETROUTE, question).is_ok_and(|route| route[7] == libc::RTN_LOCAL))
    })
}

fn wait_until(is_up: impl Fn() -> io::Result<bool>) -> io::Result<()> {
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(10) {
        if is_up()? {
            return Ok(());
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    Err(io::Error::other("a link never came up"))
}
