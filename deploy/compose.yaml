# nginx, two replicas and PostgreSQL. Set FITLINE_API_KEYS and POSTGRES_PASSWORD, then run
# `docker compose up --build`. The service is at http://localhost:8080/fitline/.
name: fitline

x-replica: &replica
  build: ..
  environment:
    FITLINE_STORE: postgresql://fitline@postgres/fitline
    PGPASSWORD: ${POSTGRES_PASSWORD:?Choose a password for the database}
    FITLINE_API_KEYS: ${FITLINE_API_KEYS:?Set it to tenant:key,tenant:key}
    FITLINE_TRUSTED_PROXIES: 172.29.80.10
    FITLINE_LAME_DUCK_SECONDS: "5"
  read_only: true
  volumes:
    - /tmp  # On disk: large uploads spill here.
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 70s  # The lame duck and the drain.
  restart: unless-stopped
  depends_on:
    postgres: {condition: service_healthy}

services:
  nginx:
    image: nginx:stable
    ports: ["127.0.0.1:8080:8080"]  # Add TLS before you open it wider: keys travel in a header.
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    networks: {default: {ipv4_address: 172.29.80.10}}
    restart: unless-stopped
    depends_on:
      fitline-1: {condition: service_healthy}
      fitline-2: {condition: service_healthy}

  # nginx looks the replicas up once, so a new container must get the address of the old one.
  fitline-1:
    <<: *replica
    networks: {default: {ipv4_address: 172.29.80.11}}
  fitline-2:
    <<: *replica
    networks: {default: {ipv4_address: 172.29.80.12}}

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: fitline
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Choose a password for the database}
    volumes: ["models:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, fitline]
      interval: 2s
      retries: 30
    restart: unless-stopped

networks:
  default:
    ipam:
      config: [{subnet: 172.29.80.0/24, ip_range: 172.29.80.128/25}]

volumes:
  models:
