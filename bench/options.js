import { execFileSync } from 'node:child_process';
import { resolve } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { folderWith } from '../test/support/postgres.js';
import { CONTENDERS } from './contenders.js';
import { WORKLOADS } from './workloads.js';

function positive(text) {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError('It must be a number above 0.');
}

function count(text) {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number above 0.');
}

const namesIn = (table) => (text) => {
  const names = text.split(',');
  if (names.every((name) => Object.hasOwn(table, name))) return names;
  throw new InvalidArgumentError(`Choose from ${Object.keys(table).join(', ')}.`);
};

function describeNode(command) {
  try {
    const printed = execFileSync(command, [
      '--print',
      'JSON.stringify([process.execPath, process.versions.node])',
    ]);
    const [path, version] = JSON.parse(printed);
    return { path, version, major: Number.parseInt(version, 10) };
  } catch {
    throw new InvalidArgumentError('It is not a Node binary.');
  }
}

const program = new Command('npm run bench --')
  .option('--only <workloads>', Object.keys(WORKLOADS).join(','), namesIn(WORKLOADS))
  .option('--contenders <names>', Object.keys(CONTENDERS).join(','), namesIn(CONTENDERS))
  .option(
    '--node <binary>',
    'the Node of the servers; repeat it for a run on each',
    (command, earlier = []) => [...earlier, describeNode(command)],
  )
  .option('--warmup <seconds>', 'for each server', positive, 8)
  .option('--seconds <seconds>', 'of a round; half as long with one connection', positive, 2)
  .option('--rounds <count>', 'of each measure', count, 5)
  .option('--minutes <minutes>', 'add the soak, for this long (10 with --only soak)', positive)
  .option('--chunks <count>', 'of a stream', count, 2000)
  .option('--streams <count>', 'of tokens at once', count, 500)
  .option('--tokens <count>', 'of each of those streams', count, 250)
  .option('--turns <count>', 'of a short task; a long one has ten times as many', count, 30)
  .option('--subscribers <count>', 'to hold open', count, 10_000)
  .option('--retention-minutes <minutes>', 'of the retention workload', positive, 1)
  .option(
    '--baseline <folder>',
    'another checkout, built, to run as baseline and baseline-postgres',
    (path) => resolve(path),
  )
  .option('--wrk', 'make the blocking sends with wrk, which must be installed')
  .option('--profile', "write CPU profiles of Tasuki's servers to bench/profiles")
  .option('--json <file>', 'write every round and verdict')
  .option('--chart <file>', 'draw the sends as an SVG file')
  .option('--from <files...>', 'report what --json wrote, and measure nothing');

/** A contender that lacks a program is left out with a notice, unless it was asked for by name. */
function canRun(name, isNamed) {
  if (name.startsWith('baseline') && !program.opts().baseline)
    return isNamed && program.error(`${name} needs --baseline.`);
  const missing = CONTENDERS[name].needs?.find((needed) => !folderWith(needed));
  if (!missing) return true;
  if (isNamed) program.error(`${name} needs ${missing}, which is not installed.`);
  console.error(`${name} is left out, since ${missing} is not installed.`);
  return false;
}

export function readOptions() {
  const { only, contenders: named, node, ...flags } = program.parse().opts();
  if (flags.from) return flags;
  if (process.platform !== 'linux') program.error('The benchmark reads /proc, so it needs Linux.');

  const asked = Object.keys(WORKLOADS).filter((name) =>
    name === 'soak' && flags.minutes ? true : (only?.includes(name) ?? name !== 'soak'),
  );
  const takesPart = (contender, workload) => WORKLOADS[workload].contenders.includes(contender);
  const contenders = (named ?? Object.keys(CONTENDERS)).filter(
    (name) => asked.some((workload) => takesPart(name, workload)) && canRun(name, Boolean(named)),
  );
  const workloads = asked.filter((workload) => contenders.some((name) => takesPart(name, workload)));
  if (workloads.length === 0) program.error('None of these contenders takes part in these workloads.');
  if (flags.chart && !workloads.includes('send')) program.error('--chart needs the send workload.');

  return {
    minutes: 10,
    ...flags,
    nodes: node ?? [describeNode(process.execPath)],
    workloads,
    contenders,
  };
}
