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
drainMs: 20000
