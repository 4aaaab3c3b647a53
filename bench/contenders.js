import { join } from 'node:path';
import { sql, startPostgres } from '../test/support/postgres.js';
import { buildGo, installPackages, installPython, installSqliteDriver } from './install.js';
import { startServer } from './server.js';
import { familyCpuMicros } from './usage.js';

export const CLI = join(import.meta.dirname, '../dist/cli/main.js');

const source = (file) => join(import.meta.dirname, 'contenders', file);

function start({ behaviour, atEnd }, { env, ...program }) {
  return startServer({ ...program, env: { BEHAVIOUR: behaviour, ...env } }, atEnd);
}

const onNode = (setting, args, more) =>
  start(setting, { command: setting.node.path, args, isNode: true, ...more });

/** What Tasuki's server needs for a behaviour of the agent. */
const FLAGS = { live: ['--config', source('preview.yaml')] };

const tasuki = (setting, ...args) =>
  onNode(setting, [CLI, ...args, '--port', '0', ...(FLAGS[setting.behaviour] ?? [])], {
    ready: /listening at (?<origin>\S+)\n.*Bearer token: (?<token>\S+)\s/s,
  });

const official = (setting, store, env) => onNode(setting, [source('official.js'), store], { env });

async function onPostgres({ atEnd }, startOn) {
  const { url, remove } = await startPostgres();
  atEnd(remove);
  const [{ file }] = await sql(url, "SELECT pg_read_file('postmaster.pid') AS file");
  return { ...(await startOn(url)), backendCpuMicros: () => familyCpuMicros(Number.parseInt(file, 10)) };
}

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
    start: (setting) =>
      onPostgres(setting, (url) => tasuki(setting, 'serve', source('tasuki.js'), '--store', url)),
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
