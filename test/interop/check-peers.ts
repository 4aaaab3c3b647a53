/** Measures the results in docs/check.md. Run: npm run build && npx jiti test/interop/check-peers.ts [folder for the reports] */
import { spawn } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { PREVIEW_CHECKS } from '../../src/check/catalogue.ts';
import { countVerdicts } from '../../src/check/report.ts';
import { PEERS } from './peers.ts';

const CLI = join(import.meta.dirname, '../../dist/cli/main.js');
const TOKENS = { alice: 'token-of-alice', bob: 'token-of-bob' };
const [, , reportFolder] = process.argv;

const folder = mkdtempSync(join(tmpdir(), 'tasuki-check-'));
function file(name, content) {
  if (content) writeFileSync(join(folder, name), JSON.stringify(content));
  return join(folder, name);
}
const keys = generateKeyPairSync('ec', { namedCurve: 'P-256' });
const privateKey = keys.privateKey.export({ format: 'pem', type: 'pkcs8' });
const keyFile = file('key.json', keys.publicKey.export({ format: 'jwk' }));
const config = file('gateway.json', { auth: { tokens: TOKENS }, push: { allow: ['127.0.0.1'] } });

const running = [];
async function start([command, ...args], env) {
  const child = spawn(command, args, {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  running.push({ child, ended: once(child, 'exit') });
  let printed = '';
  return new Promise((resolve, reject) => {
    child.stdout.on('data', (chunk) => {
      printed += chunk;
      const url = /listening at (\S+)\n/.exec(printed)?.[1];
      if (url) resolve(url);
    });
    child.on('exit', () => reject(new Error(`${command} ended before it listened`)));
  });
}

function killAll() {
  return Promise.all(running.splice(0).map(({ child, ended }) => child.kill('SIGKILL') && ended));
}

/** Gives the arguments that point the checker at it. */
async function startPeer(peer, isBehindGateway) {
  const url = await start([...peer.command('server'), JSON.stringify({ privateKey })], peer.env);
  if (isBehindGateway) {
    // A peer has a new port after the restart, so its tasks are kept under an id.
    const flags = ['--port', '0', '--config', config, '--store', file(`${peer.name}.db`), '--id', 'peer'];
    return [await start([process.execPath, CLI, 'gateway', url, ...flags])];
  }
  const card = await (await fetch(`${url}/.well-known/agent-card.json`)).text();
  const origins = new Set(card.match(/127\.0\.0\.1:\d+/g));
  return [
    url,
    '--trusted-keys',
    keyFile,
    ...[...origins].flatMap((host) => ['--trusted-origin', `http://${host}`]),
  ];
}

async function check(args) {
  const callers = ['--bearer', TOKENS.alice, '--second-bearer', TOKENS.bob];
  const prompts = ['--long-prompt', 'hang', '--ask-prompt', 'ask'];
  const child = spawn(process.execPath, [CLI, 'check', ...args, ...callers, ...prompts, '-o', 'json'], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  return JSON.parse(await text(child.stdout));
}

async function measure(peer, isBehindGateway) {
  const name = `${peer.name}${isBehindGateway ? ', gateway' : ''}`;
  console.error(name);
  const memory = file('tasks.json');
  const report = await check([...(await startPeer(peer, isBehindGateway)), '--before-restart', memory]);
  await killAll();
  const after = await check([...(await startPeer(peer, isBehindGateway)), '--after-restart', memory]);
  await killAll();
  report.checks = report.checks.map((one) => after.checks.find(({ id }) => id === one.id) ?? one);
  // No peer speaks 1.1, so the tables leave its checks out.
  report.checks = report.checks.filter((one) => !PREVIEW_CHECKS.some(({ id }) => id === one.id));
  if (reportFolder) writeFileSync(join(reportFolder, `${name}.json`), JSON.stringify(report, null, 2));
  return { name, report };
}

function printTables(columns) {
  const row = (cells) => console.log(`| ${cells.join(' | ')} |`);
  function table(ids) {
    row(['Check', ...columns.map(({ name }) => name)]);
    console.log(`|${'---|'.repeat(columns.length + 1)}`);
    for (const id of ids) {
      const verdicts = columns.map(({ report }) => report.checks.find((one) => one.id === id).verdict);
      row([`\`${id}\``, ...verdicts.map((verdict) => (verdict === 'fail' ? '**fail**' : verdict))]);
    }
  }
  const ids = columns[0].report.checks.map(({ id }) => id);
  table(ids.slice(0, 7));
  for (const verdict of ['pass', 'fail', 'warn', 'skip'])
    row([`All ${ids.length}: ${verdict}`, ...columns.map(({ report }) => countVerdicts(report)[verdict])]);
  console.log();
  const isFaulty = (index) => columns.some(({ report }) => /fail|warn/.test(report.checks[index].verdict));
  table(ids.filter((_id, index) => index >= 7 && isFaulty(index)));
}

try {
  if (reportFolder) mkdirSync(reportFolder, { recursive: true });
  const columns = [];
  for (const isBehindGateway of [false, true]) {
    for (const peer of PEERS.filter(({ versions }) => versions.includes('1.0'))) {
      if (!peer.isInstalled) throw new Error(`${peer.name} is missing. Run test/interop/install-peers.sh`);
      columns.push(await measure(peer, isBehindGateway));
    }
  }
  printTables(columns);
} finally {
  await killAll();
  rmSync(folder, { recursive: true });
}
