# Casemill on Kafka, on one machine. `make up` writes the secrets to .env and starts it.
# docs/guides/deploy.md explains it, and what to change for several machines.
name: casemill

x-settings: &settings
  CASEMILL_KAFKA_BROKERS: kafka:9092
  CASEMILL_CLICKHOUSE_URL: http://clickhouse:8123
  CASEMILL_CLICKHOUSE_USERNAME: casemill
  CASEMILL_CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?run make up}
  CASEMILL_KEY: ${CASEMILL_KEY:?run make up}
  CASEMILL_INGEST_GRPC_HOST: 0.0.0.0
  CASEMILL_CONFIG: /etc/casemill/casemill.toml

x-casemill: &casemill
  image: casemill:0.1.0
  pull_policy: never
  restart: unless-stopped
  environment:
    <<: *settings
    OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4320
  volumes: ["./deploy/casemill.toml:/etc/casemill/casemill.toml:ro"]
  networks: [backend]
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 2m
  depends_on:
    migrate: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4318/readyz')"]
    interval: 15s
    timeout: 20s
    start_period: 2m

services:
  migrate:
    <<: *casemill
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: [migrate]
    restart: "no"
    healthcheck: {disable: true}
    depends_on:
      kafka: {condition: service_healthy}
      clickhouse: {condition: service_healthy}

  ingest:
    <<: *casemill
    command: [service, ingest, --host, 0.0.0.0, --port, "4318"]
    networks: [backend, edge]
    ports: ["127.0.0.1:4318:4318", "127.0.0.1:4317:4317"]
  console: &console
    <<: *casemill
    command: [service, console, --host, 0.0.0.0, --port, "4318"]
    env_file: [{path: paging.env, required: false}]  # for test alerts
    networks: [backend, edge]
    ports: ["127.0.0.1:4319:4318"]
  # With COMPOSE_PROFILES=failover in .env. One console writes, and the other passes its writes on.
  console-2:
    <<: *console
    profiles: [failover]
    networks: {backend: {aliases: [console]}, edge: {}}  # so that Prometheus finds both
    ports: ["127.0.0.1:4329:4318"]
  redaction:
    <<: *casemill
    command: [service, redaction, --host, 0.0.0.0, --port, "4318"]
  assembly:
    <<: *casemill
    command: [service, assembly, --host, 0.0.0.0, --port, "4318"]
  sampling:
    <<: *casemill
    command: [service, sampling, --host, 0.0.0.0, --port, "4318"]
  labeling:
    <<: *casemill
    command: [service, labeling, --host, 0.0.0.0, --port, "4318"]
    networks: [backend, edge]  # for Label Studio
  drift:
    <<: *casemill
    command: [service, drift, --host, 0.0.0.0, --port, "4318"]
    env_file: [{path: paging.env, required: false}]
    networks: [backend, edge]  # for the receivers of alerts
  curation:
    <<: *casemill
    command: [service, curation, --host, 0.0.0.0, --port, "4318"]
  replay:
    <<: *casemill
    command: [service, replay, --host, 0.0.0.0, --port, "4318"]
    environment: *settings
    env_file: [{path: engines.env, required: false}]
    networks: [replay]
  judges:
    <<: *casemill
    command: [service, judges, --host, 0.0.0.0, --port, "4318"]
    environment: *settings
    env_file: [{path: engines.env, required: false}]
    networks: [replay]
  gate:
    <<: *casemill
    command: [service, gate, --host, 0.0.0.0, --port, "4318"]
  erasure:
    <<: *casemill
    command: [service, erasure, --host, 0.0.0.0, --port, "4318"]

  kafka:
    image: apache/kafka:4.2.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1  # with no replica, only the disk makes a record durable
    volumes: ["kafka:/var/lib/kafka/data"]
    networks: [backend, replay]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:9092"]
      interval: 30s
      timeout: 20s
      start_period: 1m

  clickhouse:
    image: clickhouse/clickhouse-server:26.11
    restart: unless-stopped
    environment:
      CLICKHOUSE_USER: casemill
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?run make up}
      GRAFANA_CLICKHOUSE_PASSWORD: ${GRAFANA_CLICKHOUSE_PASSWORD:?run make up}
    volumes:
      - clickhouse:/var/lib/clickhouse
      - ./deploy/clickhouse/server.xml:/etc/clickhouse-server/config.d/casemill.xml:ro
      - ./deploy/clickhouse/users.xml:/etc/clickhouse-server/users.d/grafana.xml:ro
    networks: [backend, replay]
    ulimits: {nofile: 262144}
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8123/ping"]
      interval: 10s
      start_period: 1m

  # Its image has no shell or client with which to check its health.
  collector:
    image: otel/opentelemetry-collector-contrib:0.165.0
    restart: unless-stopped
    environment:
      COLLECTOR_TOKEN: ${COLLECTOR_TOKEN:?run make up}
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?run make up}
    volumes: ["./deploy/collector.yml:/etc/otelcol-contrib/config.yaml:ro"]
    networks: [backend, edge]
    ports: ["127.0.0.1:14318:4318"]
    depends_on:
      migrate: {condition: service_completed_successfully}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes: ["prometheus:/prometheus", "./deploy/prometheus:/etc/prometheus:ro"]
    # It joins the replay network to scrape it, and listens only on edge, so replay cannot call back.
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=prometheus-web:9090
    networks: {backend: {}, replay: {}, edge: {aliases: [prometheus-web]}}
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://prometheus-web:9090/-/ready"]
      interval: 15s

  grafana:
    image: grafana/grafana:12.2.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run make up}
      GF_PLUGINS_PREINSTALL_SYNC: grafana-clickhouse-datasource@4.20.0
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GRAFANA_CLICKHOUSE_PASSWORD: ${GRAFANA_CLICKHOUSE_PASSWORD:?run make up}
    volumes: ["grafana:/var/lib/grafana", "./deploy/grafana:/etc/grafana/provisioning:ro"]
    networks: [backend, edge]
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 15s
      start_period: 2m

networks:
  edge: {}
  backend: {internal: true}
  # Replay reaches only Kafka and ClickHouse. Add an engine with `docker network connect casemill_replay NAME`.
  replay: {internal: true}

volumes: {kafka: {}, clickhouse: {}, prometheus: {}, grafana: {}}
