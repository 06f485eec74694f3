# docs/deploying.md says what goes into .env.
x-portal: &portal
  build: .
  init: true
  restart: unless-stopped
  env_file: .env
  environment:
    DATABASE_URL: postgresql://portal:${POSTGRES_PASSWORD:?Set it in .env}@postgres/portal
    REDIS_URL: redis://redis
    PORTAL_BASE_URL: ${PORTAL_BASE_URL:-http://127.0.0.1:8000}
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

services:
  web:
    <<: *portal
    command: [serve, web, --host, 0.0.0.0]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/ready')"]
      start_period: 60s
  workers:
    <<: *portal
    command: [serve, workers]
  postgres:
    image: postgres:15
    restart: unless-stopped
    command: [postgres, -c, jit=off, -c, shared_buffers=256MB, -c, work_mem=16MB, -c, random_page_cost=1.1]
    shm_size: 512mb
    environment:
      POSTGRES_USER: portal
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes: ["data:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=portal]
      interval: 3s
      start_period: 60s
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]

volumes:
  data:
