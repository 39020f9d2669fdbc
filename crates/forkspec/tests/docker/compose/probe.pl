#!/usr/bin/perl
# A service that says what it sees of its container, as lines of FACT, a tab and a value.
#
#   probe KEY [OPTION...]   Is the service KEY, and tells that to whoever connects to port 80.
#   probe --ask KEY         Prints that service's facts as they are now, and then some of its own.
#
#   listen=PORT       Another port than 80.
#   path=PATH         What is there, how it is mounted, and what may be done with it.
#   found=FOLDER      What was in it when the service started.
#   sysctl=NAME       Its value.
#   to=NAME[:PORT]    Which service answers at each of the name's addresses.
#   resolve=NAME      The name's addresses.
#   to6=NAME, resolve6=NAME   The same in IPv6.
#   ipv6              It listens there too.
#   addresses         The service's own, and their MAC addresses.
#   peers=FOLDER      Which of the services that leave their addresses there can be reached.
#   signals=FOLDER    The signal that ends the service leaves a file there.
#   deaf              That signal doesn't end it.
use strict;
use warnings;
use IO::Select;
use IO::Socket::IP;
use IO::Socket::UNIX;
use POSIX ();
use Socket qw(:addrinfo AF_INET AF_INET6 SOCK_STREAM);

my $STATFS = (POSIX::uname())[4] eq 'aarch64' ? 43 : 137;
my ($TIOCGWINSZ, $TMPFS) = (0x5413, 0x01021994);
my ($key, @options) = @ARGV;
my @facts;

sub fact { push @facts, "$_[0]\t" . (($_[1] // 'none') =~ s/\n/\\n/gr) . "\n" }
sub option { my $name = shift; map { /^$name(?:=(.*))?$/s ? $1 // 1 : () } @options }
sub slurp { open my $file, '<', $_[0] or return undef; local $/; (<$file> // '') =~ s/\n\z//r }
sub names_in { opendir my $folder, $_[0] or return "$!"; sort grep { !/^\.\.?$/ } readdir $folder }
sub outcome { $_[0] ? 'yes' : "$!" }
sub yes_no { $_[0] ? 'yes' : 'no' }
sub distinct { my %seen; grep { !$seen{$_}++ } @_ }
sub status { (slurp('/proc/self/status') =~ /^$_[0]:\s*(.*?)\s*$/m)[0] }
sub host { (POSIX::uname())[1] }
# Docker makes up a host name, which is another each time.
sub steady { defined $_[0] ? $_[0] =~ s/\b[0-9a-f]{12}\b/(container id)/gr : undef }

sub rights {
    my $prefix = shift;
    fact "$prefix$_", status($_) =~ s/\s+/ /gr for qw(Uid Gid Groups Umask NoNewPrivs Seccomp);
    fact "$prefix$_", status($_) for qw(CapInh CapPrm CapEff CapBnd CapAmb);
    fact "${prefix}cwd", POSIX::getcwd();
    fact "${prefix}env $_", steady($ENV{$_}) for keys %ENV;
    fact "${prefix}oom_score_adj", slurp('/proc/self/oom_score_adj');
    for (split /\n/, slurp('/proc/self/limits')) {
        fact "${prefix}limit $1", "$2 $3" if /^Max (.*?)\s\s+(\S+)\s+(\S+)/;
    }
}

sub process {
    my $pid = shift;
    fact 'arguments', join '|', @ARGV;
    my $parent = (slurp("/proc/$pid/status") =~ /^PPid:\s*(\d+)/m)[0];
    fact 'place', $pid == 1 ? 'PID 1' : $parent == 1 ? 'child of PID 1' : 'deeper';
    fact 'signals blocked', status('SigBlk');
    fact 'signals ignored', status('SigIgn');
    fact 'controlling terminal', outcome(open my $tty, '<', '/dev/tty');
    my %streams = (stdin => \*STDIN, stdout => \*STDOUT, stderr => \*STDERR);
    while (my ($name, $stream) = each %streams) {
        fact $name, -t $stream ? 'terminal' : -p $stream ? 'pipe' : -c $stream ? 'device' : 'other';
    }
    fact 'stdin is open', yes_no(!IO::Select->new(\*STDIN)->can_read(0));
    fact "can open $_", outcome(open my $again, '>>', $_) for qw(/dev/stdout /dev/stderr /proc/1/fd/1);
    fact 'stdout is that of PID 1', yes_no(((stat '/proc/1/fd/1')[1] // 0) == (stat STDOUT)[1]);
    my $size = "\0" x 8;
    fact 'terminal size', join 'x', unpack 'SS', $size if ioctl STDOUT, $TIOCGWINSZ, $size;
}

# As runtimes that size themselves by their cgroup look for them, in either version.
sub cgroup {
    my $file = sub { (grep { defined } map { slurp("/sys/fs/cgroup/$_") } @_)[0] // 'max' };
    my $limit = sub { $_[0] =~ /^(max|-1|\d{19})$/ ? 'no limit' : $_[0] };
    fact 'memory', $limit->($file->('memory.max', 'memory/memory.limit_in_bytes'));
    fact 'pids', $limit->($file->('pids.max', 'pids/pids.max'));
    my ($quota, $period) = split ' ', $file->('cpu.max', 'cpu/cpu.cfs_quota_us');
    $period //= $file->('cpu/cpu.cfs_period_us');
    fact 'cpus', $limit->($quota) eq 'no limit' ? 'no limit' : $quota / $period;
    fact 'cpuset', status('Cpus_allowed_list');
}

sub path {
    my $path = shift;
    my @stat = stat $path or return fact "$path is", "$!";
    my $is_folder = -d _;
    fact "$path is", $is_folder ? 'a folder' : -f _ ? 'a file' : 'special';
    fact "$path mode", sprintf '%o', $stat[2] & 07777;
    fact "$path owner", "$stat[4]:$stat[5]";
    my $mine = "$path/.probe-$key";
    fact "$path can be written", outcome(open my $file, '>>', $is_folder ? $mine : $path);
    unlink $mine;
    my ($mount) = grep { $_->[4] eq $path } map { [split] } reverse split /\n/, slurp('/proc/self/mountinfo');
    fact "$path is a mount", yes_no($mount);
    return unless $mount;
    fact "$path flags", join ',', grep { /^(ro|noexec|nosuid)$/ } split /,/, $mount->[5];
    syscall $STATFS, my $copy = "$path", my $statfs = "\0" x 120;
    my ($type, $block, $blocks) = unpack 'q3', $statfs;
    # A part of one is a volume on a disk that happens to be in memory.
    fact "$path tmpfs size", $block * $blocks if $type == $TMPFS && $mount->[3] eq '/';
}

sub addresses_of {
    my (undef, @found) = getaddrinfo($_[0], '', { family => $_[1] // AF_INET, socktype => SOCK_STREAM });
    sort(distinct(map { (getnameinfo($_->{addr}, NI_NUMERICHOST, NIx_NOSERV))[1] } @found));
}

sub own_addresses {
    sort(distinct(grep { !/^127\./ } slurp('/proc/net/fib_trie') =~ /(\S+)\n\s+\/32 host LOCAL/g));
}

sub who_is_at {
    my $peer = IO::Socket::IP->new(PeerHost => $_[0], PeerPort => $_[1], Timeout => 0.5, GetAddrInfoFlags => 0);
    return $!{ECONNREFUSED} ? 'refused' : 'unreachable' unless $peer;
    print $peer "GET / HTTP/1.0\r\n\r\n";
    (<$peer>)[-1] // 'silence';
}

sub network {
    fact 'host name', steady(host());
    fact '/etc/hostname', steady(slurp('/etc/hostname'));
    fact 'domain name', slurp('/proc/sys/kernel/domainname');
    fact 'full host name', steady((gethostbyname host())[0]);
    my %own = map { $_ => 1 } own_addresses();
    fact 'host name is its address', yes_no(scalar grep { $own{$_} } addresses_of(host()));
    fact 'has an address', yes_no(scalar %own);
    for my $line ('search', 'options') {
        fact "resolv.conf $line", join ' ', slurp('/etc/resolv.conf') =~ /^$line (.*)/mg;
    }
    for (option 'to') {
        my ($name, $port) = split /:/;
        fact "to $_", join(' ', sort map { who_is_at($_, $port // 80) } addresses_of($name)) || 'unknown';
    }
    fact "resolve $_", join(' ', addresses_of($_)) || 'unknown' for option 'resolve';
    fact "to6 $_", join(' ', sort map { who_is_at($_, 80) } addresses_of($_, AF_INET6)) || 'unknown' for option 'to6';
    fact "resolve6 $_", join(' ', addresses_of($_, AF_INET6)) || 'unknown' for option 'resolve6';
    fact 'scopes of IPv6 addresses', join ' ', distinct(sort((slurp('/proc/net/if_inet6') // '') =~ /^\S+ \S+ \S+ (\S+)/mg));
    fact 'host name has IPv6', yes_no(scalar(() = addresses_of(host(), AF_INET6))) if option 'ipv6';
    if (option 'addresses') {
        fact 'addresses', join ' ', own_addresses();
        fact 'MAC address', slurp('/sys/class/net/eth0/address');
    }
    for my $folder (option 'peers') {
        for my $peer (grep { $_ ne $key } names_in($folder)) {
            fact "reaches $peer", yes_no(scalar grep { who_is_at($_, 80) eq $peer } split ' ', slurp("$folder/$peer"));
        }
    }
}

sub report {
    process(shift);
    rights('');
    cgroup();
    network();
    path($_) for qw(/ /tmp /dev/shm /etc/hosts), option 'path';
    fact "$_ holds", -d $_ ? join ' ', names_in($_) : slurp($_) for option 'path';
    fact 'devices', join ' ', names_in('/dev');
    fact 'sysctls can be written', yes_no(open my $setting, '>>', '/proc/sys/net/ipv4/ip_default_ttl');
    my @always = qw(net.ipv4.ip_unprivileged_port_start net.ipv4.ping_group_range);
    fact "sysctl $_", slurp('/proc/sys/' . tr{.}{/}r) =~ s/\s+/ /gr for @always, option 'sysctl';
}

sub leave { open my $file, '>', $_[0] or die "$_[0]: $!"; print $file $_[1] }

if ($key eq '--ask') {
    my $service;
    for (1 .. 600) {
        last if $service = IO::Socket::UNIX->new(Peer => "\0probe-$options[0]");
        select undef, undef, undef, 0.05;
    }
    $service or die "$options[0] does not answer: $!";
    my @answer = <$service>;
    (pop @answer // '') eq "end\n" or die "the report of $options[0] broke off";
    rights('exec ');
    print @answer, @facts;
    exit;
}

fact "$_ held at the start", join ' ', names_in($_) for option 'found';
leave("$_/$key", join ' ', own_addresses()) for option 'peers';
for my $folder (option 'signals') {
    $SIG{$_} = sub { leave("$folder/$key-$_[0]", ''); exit unless option 'deaf' } for qw(TERM INT USR1);
}
my @ports = option 'listen';
my @everywhere = option('ipv6') ? (LocalHost => '::', V6Only => 0) : (LocalHost => '0.0.0.0');
my @servers = map { IO::Socket::IP->new(@everywhere, LocalPort => $_, Listen => 16, ReuseAddr => 1, GetAddrInfoFlags => 0) or die "port $_: $!" }
  @ports ? @ports : 80;
my $asked = IO::Socket::UNIX->new(Local => "\0probe-$key", Listen => 16) or die $!;
my $pid = $$;
while (1) {
    for my $server (IO::Select->new($asked, @servers)->can_read) {
        my $peer = $server->accept or next;
        # In a child, so that the service answers its own report's connections.
        1 while waitpid(-1, POSIX::WNOHANG) > 0;
        next if fork // die $!;
        if ($server == $asked) {
            report($pid);
            print $peer @facts, "end\n";
        } else {
            while (<$peer>) { last if /^\r?$/ }
            print $peer "HTTP/1.0 200 OK\r\n\r\n$key";
        }
        exit;
    }
}
