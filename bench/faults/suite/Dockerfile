FROM forkspec/debian
COPY server.pl version /
CMD ["perl", "/server.pl"]
