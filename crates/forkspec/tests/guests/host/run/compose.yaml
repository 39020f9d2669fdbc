services:
  counter:
    image: forkspec/debian
    ports: ["7000:7000"]
    command:
      - perl
      - -MIO::Socket::INET
      - -e
      - $$server = IO::Socket::INET->new(Listen => 9, LocalPort => 7000); while ($$it = $$server->accept) { print $$it ++$$count, "\n" if <$$it> }
