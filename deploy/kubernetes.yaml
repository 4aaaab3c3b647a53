# Needs a Secret named flight-desk, with DATABASE_URL, CLIENT_TOKEN, METRICS_TOKEN and WEBHOOK_KEY.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: flight-desk
spec:
  replicas: 3
  selector:
    matchLabels: { app: flight-desk }
  template:
    metadata:
      labels: { app: flight-desk }
    spec:
      # The preStop sleep, then drainMs, and some to spare.
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
      containers:
        - name: agent
          image: flight-desk:1.0.0
          env:
            - { name: PUBLIC_URL, value: "http://flight-desk" }
            - { name: GRPC_ADDRESS, value: "flight-desk:4101" }
          envFrom:
            - secretRef: { name: flight-desk }
          ports:
            - { name: http, containerPort: 4100 }
            - { name: grpc, containerPort: 4101 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
          lifecycle:
            # Lets the Service stop sending here before new calls are refused.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
---
apiVersion: v1
kind: Service
metadata:
  name: flight-desk
spec:
  selector: { app: flight-desk }
  ports:
    - { name: http, port: 80, targetPort: http, appProtocol: http }
    - { name: grpc, port: 4101, targetPort: grpc, appProtocol: kubernetes.io/h2c }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: flight-desk
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: flight-desk }
