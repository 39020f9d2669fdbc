# A server with state in memory and on disk. Perl, because the smallest image has it.
use strict;
use IO::Socket::INET;

my ($count, @hoard) = (0);
my %routes = (
  # Both counts, which a fork must keep in step.
  count => sub {
    open(my $marks, '>>', '/marks') or die $!;
    syswrite($marks, '.') or die $!;
    ++$count . ' ' . -s '/marks';
  },
  eat => sub { push @hoard, 'x' x 1e6 for 1 .. $ENV{HOARD_MB}; sleep 20; 'survived' },
);

$routes{eat}->() if $ENV{EAT_AT_BOOT};
my $listener = IO::Socket::INET->new(LocalPort => 80, Listen => 16, ReuseAddr => 1) or die $!;
while (my $client = $listener->accept) {
  my ($name) = <$client> =~ m{^GET /(\w*)};
  while (<$client>) { last if /^\r?$/ }
  my $body = $routes{$name} ? $routes{$name}->() : 'ok';
  print $client "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: ", length $body, "\r\n\r\n$body";
}
