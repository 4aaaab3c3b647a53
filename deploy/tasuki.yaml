host: ${HOST:-0.0.0.0}
port: 4100
publicUrl: ${PUBLIC_URL}
store: ${DATABASE_URL}
grpc:
  port: ${GRPC_PORT:-4101}
  publicAddress: ${GRPC_ADDRESS}
auth:
  tokens:
    client: ${CLIENT_TOKEN}
    prometheus:
      secret: ${METRICS_TOKEN}
      scopes: [tasuki:metrics]
push:
  encryptionKeys: ${WEBHOOK_KEY}
drainMs: 20000
