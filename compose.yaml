# Web, workers, PostgreSQL and Valkey as separate containers. See docs/production.md.
name: filmroom

x-filmroom: &filmroom
  build: .
  init: true
  restart: unless-stopped
  env_file: .env
  environment:
    DATABASE_URL: postgresql://filmroom:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/filmroom
    REDIS_URL: redis://valkey:6379/0
    FILMROOM_SECRET_KEY: ${FILMROOM_SECRET_KEY:?set it in .env}
    # Other containers reach the site as http://web:8000.
    FILMROOM_ALLOWED_HOSTS: web,${FILMROOM_ALLOWED_HOSTS:-}
  volumes:
    - home:/data
  depends_on:
    postgres:
      condition: service_healthy
    valkey:
      condition: service_started

services:
  web:
    <<: *filmroom
    command: web --host 0.0.0.0 --port 8000
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *filmroom
    command: worker

  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: filmroom
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username filmroom
      interval: 3s
      retries: 20

  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    command: [valkey-server, --save, ""]

volumes:
  database:
  home:
