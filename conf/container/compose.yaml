# Kafka and retryd on one machine, for development:
#
#   export RETRYD_TOKEN=$(openssl rand -hex 24)
#   docker compose -f conf/container/compose.yaml up --build
#
# Kafka is then at 127.0.0.1:9092, and the dashboard at http://127.0.0.1:8480, with that token.
name: retryd

services:
  kafka:
    image: apache/kafka:4.2.1
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      # One listener for the host and one for other containers, since each needs its own address.
      KAFKA_LISTENERS: HOST://0.0.0.0:9092,CONTAINERS://0.0.0.0:29092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://kafka:29092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1

  retryd:
    image: retryd:0.1.0
    build:
      context: ../..
      dockerfile: conf/container/Dockerfile
    # retryd waits for a broker that is not up yet.
    depends_on:
      - kafka
    ports:
      - 127.0.0.1:8480:8480
    environment:
      RETRYD_KAFKA_BOOTSTRAP_SERVERS: kafka:29092
      RETRYD_HTTP_LISTEN: 0.0.0.0:8480
      RETRYD_HTTP_TOKEN_FILE: /etc/retryd/tokens
      # For the health check, and for `docker compose exec retryd retryd dead list`.
      RETRYD_TOKEN: ${RETRYD_TOKEN}
    configs:
      - source: tokens
        target: /etc/retryd/tokens
    healthcheck:
      test: [CMD, retryd, status]
      interval: 10s
      timeout: 5s
      start_period: 60s
    mem_limit: 384m
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    stop_grace_period: 20s
    restart: unless-stopped

configs:
  tokens:
    content: admin ${RETRYD_TOKEN:?export RETRYD_TOKEN first; openssl rand -hex 24 makes one}
