# Build from the root of the repository: docker build -f deploy/Dockerfile -t flight-desk:1.0.0 .
FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json tsconfig.json ./
RUN npm ci --ignore-scripts
COPY src src
COPY bundle bundle
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:24-slim
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY deploy/tasuki.yaml ./
COPY examples/flight-desk agent
USER 1000
EXPOSE 4100 4101
CMD ["node", "dist/cli/main.js", "serve", "agent/agent.ts", "--config", "tasuki.yaml"]
