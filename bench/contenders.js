import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { startCluster } from './database.js';
import { buildGo, installPackages, installPython, installSqliteDriver } from './install.js';
import { startServer } from './server.js';

export const CLI = join(import.meta.dirname, '../dist/cli/main.js');

const source = (file) => join(import.meta.dirname, 'contenders', file);

function start({ behaviour, atEnd }, { env, ...program }) {
  return startServer({ ...program, env: { BEHAVIOUR: behaviour, ...env } }, atEnd);
}

const onNode = (setting, args, more) =>
  start(setting, { command: setting.node.path, args, isNode: true, ...more });

/** What Tasuki's server needs for a behaviour of the agent. */
const FLAGS = { live: ['--config', source('preview.yaml')] };

/** `build` is the folder of another build to run. Only a database's first replica prints the token. */
const tasuki = ({ build, isLaterReplica, ...setting }, ...args) =>
  onNode(
    setting,
    [
      build ? join(build, 'dist/cli/main.js') : CLI,
      ...args,
      '--port',
      '0',
      ...(FLAGS[setting.behaviour] ?? []),
    ],
    {
      env: build && { BUILD: pathToFileURL(join(build, 'dist/index.js')).href },
      ready: isLaterReplica ? undefined : /listening at (?<origin>\S+)\n.*Bearer token: (?<token>\S+)\s/s,
    },
  );

const official = (setting, store, env) => onNode(setting, [source('official.js'), store], { env });

async function onPostgres({ atEnd, sharesCluster, shared }, startOn) {
  const cluster = (sharesCluster && shared.cluster) || (await startCluster(atEnd));
  shared.cluster = cluster;
  const database = await cluster.newDatabase();
  return { ...(await startOn(database)), database, backendCpuMicros: cluster.cpuMicros };
}

const tasukiOn = (setting, url, ...args) =>
  tasuki(setting, 'serve', source('tasuki.js'), '--store', url, ...args);

const withReplicas = (count) => ({
  label: `Tasuki, ${count} replicas`,
  needs: ['initdb'],
  start: (setting) =>
    onPostgres(setting, async (url) => {
      const first = await tasukiOn(setting, url);
      const replicas = [first];
      while (replicas.length < count)
        replicas.push({
          ...(await tasukiOn({ ...setting, isLaterReplica: true }, url)),
          headers: first.headers,
        });
      const total = (figure) => () => replicas.reduce((sum, replica) => sum + replica[figure](), 0);
      return { replicas, cpuMicros: total('cpuMicros'), residentBytes: total('residentBytes') };
    }),
});

/**
 * `needs` lists programs that must be on the machine. `install(node)` runs before anything is measured, and `start` gets
 * its result as `installed`, with the `node`, the agent's `behaviour` and `atEnd` for what must be removed.
 */
export const CONTENDERS = {
  tasuki: {
    label: 'Tasuki, SQLite',
    isOurs: true,
    start: (setting) => tasuki(setting, 'serve', source('tasuki.js')),
  },
  'tasuki-postgres': {
    label: 'Tasuki, PostgreSQL',
    isOurs: true,
    needs: ['initdb'],
    start: (setting) => onPostgres(setting, (url) => tasukiOn(setting, url)),
  },
  baseline: {
    label: 'Another build of Tasuki, SQLite',
    start: (setting) => tasuki({ ...setting, build: setting.baseline }, 'serve', source('tasuki.js')),
  },
  'baseline-postgres': {
    label: 'Another build of Tasuki, PostgreSQL',
    needs: ['initdb'],
    start: (setting) => onPostgres(setting, (url) => tasukiOn({ ...setting, build: setting.baseline }, url)),
  },
  'tasuki-2-replicas': withReplicas(2),
  'tasuki-4-replicas': withReplicas(4),
  'tasuki-retention': {
    label: 'Tasuki, PostgreSQL, with a queue and retention',
    isOurs: true,
    needs: ['initdb'],
    start: (setting) =>
      onPostgres(setting, (url) => tasukiOn(setting, url, '--config', source('retention.json'))),
  },
  dbos: {
    label: 'DBOS',
    needs: ['initdb'],
    install: installPackages,
    // Its cloud mode would turn on telemetry.
    start: (setting) =>
      onPostgres(setting, (url) =>
        onNode(setting, [source('dbos.js'), url], { env: { DBOS__CLOUD: 'false' } }),
      ),
  },
  gateway: {
    label: 'Tasuki gateway to the JS SDK',
    isOurs: true,
    async start(setting) {
      const upstream = await official(setting, 'memory');
      return { ...(await tasuki(setting, 'gateway', upstream.origin)), backendCpuMicros: upstream.cpuMicros };
    },
  },
  'official-memory': { label: 'JS SDK, in memory', start: (setting) => official(setting, 'memory') },
  'official-sqlite': {
    label: 'JS SDK, SQLite',
    install: installSqliteDriver,
    start: (setting) => official(setting, 'sqlite', { SQLITE_DRIVER: setting.installed }),
  },
  'official-postgres': {
    label: 'JS SDK, PostgreSQL',
    needs: ['initdb'],
    install: installPackages,
    start: (setting) => onPostgres(setting, (url) => official(setting, url)),
  },
  python: {
    label: 'Python SDK, in memory',
    // One script installs both peers.
    needs: ['python3', 'go'],
    install: installPython,
    start: (setting) => start(setting, { command: setting.installed, args: ['-B', source('official.py')] }),
  },
  go: {
    label: 'Go SDK, in memory',
    needs: ['go'],
    install: buildGo,
    start: (setting) => start(setting, { command: setting.installed }),
  },
  bare: { label: 'node:http', start: (setting) => onNode(setting, [source('bare.js')]) },
  mcp: { label: 'MCP echo tool', start: (setting) => onNode(setting, [source('mcp.js')]) },
};
