# For the Prometheus Operator. A scrape from another pod needs a token.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: flight-desk
spec:
  selector:
    matchLabels: { app: flight-desk }
  podMetricsEndpoints:
    - port: http
      path: /metrics
      authorization:
        credentials: { name: flight-desk, key: METRICS_TOKEN }
