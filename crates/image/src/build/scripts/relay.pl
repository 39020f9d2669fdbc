#!/usr/bin/perl
# relay NAMESPACE PID HOST:PORT...
# Makes these servers on the host's loopback answer at the same addresses in a step's network, for
# as long as the process lasts. pasta could do that only for 127.0.0.1.
use strict;
use IO::Select;
use IO::Socket::IP;
use POSIX ();
use Socket qw(getaddrinfo SOCK_STREAM SHUT_WR);

my ($network, $step, @servers) = @ARGV;
my $SETNS = (POSIX::uname())[4] eq 'aarch64' ? 268 : 308;
sub enter { syscall($SETNS, fileno $_[0], 0) == 0 or die "can't enter a network: $!" }

open my $outside, '<', '/proc/self/ns/net' or die $!;
open my $inside, '<', $network or die $!;
my $listeners = IO::Select->new;
enter($inside);
for (@servers) {
    my (undef, @addresses) = getaddrinfo(/^\[?(.*?)\]?:(\d+)$/, { socktype => SOCK_STREAM });
    for my $address (@addresses) {
        my $listener = IO::Socket::IP->new(LocalAddrInfo => [$address], Listen => 128) or next;
        $listeners->add([$listener, \@addresses]);
    }
}
enter($outside);

exit if fork // die $!;
open $_, '+<', '/dev/null' for \*STDIN, \*STDOUT, \*STDERR;
$SIG{CHLD} = 'IGNORE';
while (-e "/proc/$step") {
    for ($listeners->can_read(1)) {
        my ($listener, $addresses) = @$_;
        my $caller = $listener->accept or next;
        next if fork // next;
        my $server = IO::Socket::IP->new(PeerAddrInfo => $addresses) or exit;
        my ($from, $to) = (fork // exit) ? ($caller, $server) : ($server, $caller);
        $SIG{PIPE} = 'IGNORE';
        while (sysread $from, my $bytes, 1 << 16) { print $to $bytes or last }
        shutdown $to, SHUT_WR;
        exit;
    }
}
