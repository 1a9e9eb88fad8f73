# One service on SQLite:            docker compose up
# Two replicas on PostgreSQL, 8080:  docker compose --profile replicas up proxy
# The second needs KCNRC_ADMIN_KEY, KCNRC_SECRET_KEY and POSTGRES_PASSWORD in a .env file.
# Every setting in .env reaches the service. Needs Compose 2.24; see docs/deployment.md.

x-service: &service
  build: .
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  env_file:
    - {path: .env, required: false}

# These override .env.
x-environment: &environment
  # A folder that .env names is the host's. In the container it would be outside the volume, or hold no weights.
  KCNRC_DATA_DIR: /data
  KCNRC_MODELS_DIR: /models
  # The two keys may also be exported in the shell, so that no file holds them.
  KCNRC_ADMIN_KEY: ${KCNRC_ADMIN_KEY:-}
  KCNRC_SECRET_KEY: ${KCNRC_SECRET_KEY:-}
  POSTGRES_PASSWORD: ""  # Only the replicas need it, and they get it as PGPASSWORD.

x-replica: &replica
  <<: *service
  profiles: [replicas]
  # Replicas publish no port, so only the proxy reaches them.
  command: [serve, --host, 0.0.0.0, --trusted-proxies, "*"]
  environment:
    <<: *environment
    KCNRC_DATABASE_URL: postgresql://postgres@postgres/kcnrc
    PGPASSWORD: ${POSTGRES_PASSWORD:-}
  depends_on:
    postgres: {condition: service_healthy}

# Stops the start if a variable is unset. Compose's own check for that would also stop the service on SQLite,
# as it ignores profiles. Compose's error gives the service's name, so that names the variable.
x-required: &required
  image: nginx:1.28
  profiles: [replicas]
  network_mode: none
  entrypoint: [sh, -c, '[ -n "$$VALUE" ] || { echo "Set $$NAME in .env; see docs/deployment.md." >&2; exit 1; }']

services:
  kcnrc:
    <<: *service
    ports: ["127.0.0.1:8000:8000"]
    environment: *environment
    volumes: ["data:/data"]

  replica-1: *replica
  replica-2: *replica

  check-POSTGRES_PASSWORD-is-set:
    <<: *required
    environment: {NAME: POSTGRES_PASSWORD, VALUE: "${POSTGRES_PASSWORD:-}"}

  check-KCNRC_SECRET_KEY-is-set:
    <<: *required
    environment: {NAME: KCNRC_SECRET_KEY, VALUE: "${KCNRC_SECRET_KEY:-}"}

  postgres:
    image: postgres:17
    profiles: [replicas]
    restart: unless-stopped
    environment:
      POSTGRES_DB: kcnrc
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 2s
      retries: 30
    depends_on:
      check-POSTGRES_PASSWORD-is-set: {condition: service_completed_successfully}
      check-KCNRC_SECRET_KEY-is-set: {condition: service_completed_successfully}

  proxy:
    image: nginx:1.28
    profiles: [replicas]
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./deploy/nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    depends_on:
      replica-1: {condition: service_healthy}
      replica-2: {condition: service_healthy}

volumes:
  data:
  postgres:
