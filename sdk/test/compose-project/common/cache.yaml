services:
  redis:
    image: redis:7
    command: sh -c 'redis-server --port 6380 --requirepass "$$PASSWORD"'
    environment: [PASSWORD=none, KEPT=1]
    volumes: ["./:/conf"]
