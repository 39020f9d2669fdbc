services:
  web:
    build: web
    ports: ["3000:3000"]
    environment:
      DATABASE_URL: postgres://postgres@db/postgres
    depends_on: [db]
  db:
    build: db
    ports: ["5432:5432"]
