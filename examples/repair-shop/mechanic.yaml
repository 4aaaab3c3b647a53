port: ${PORT}
auth:
  tokens:
    manager: ${MANAGER_TOKEN}
# Work is resumed this long after a crash.
leaseMs: 2000
logLevel: error
