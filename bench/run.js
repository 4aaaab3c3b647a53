/** `npm run bench`. docs/performance.md has the method, and `--help` the flags. */
import { readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, constants, cpus } from 'node:os';
import { Arena } from './arena.js';
import { drawChart } from './chart.js';
import { readOptions } from './options.js';
import { describeMachine, targetTable, workloadTable } from './report.js';
import { judge } from './targets.js';
import { WORKLOADS } from './workloads.js';

const { nodes, json, chart, from, ...options } = readOptions();
const runs = [];
let arena;

for (const signal of ['SIGINT', 'SIGTERM']) {
  process.on(signal, async () => {
    await arena?.clear();
    process.exit(128 + constants.signals[signal]);
  });
}

async function measureOn(node) {
  const machine = { cores: availableParallelism(), model: cpus()[0]?.model };
  const run = { node: { version: node.version, major: node.major }, machine, options, results: {} };
  runs.push(run);
  console.log(`\n${describeMachine(run)}`);
  arena = new Arena(node, options);
  try {
    for (const name of options.workloads) {
      run.results[name] = await WORKLOADS[name].measure(arena, name);
      run.targets = judge(run);
      console.log(workloadTable(run, name));
      // Now, so that a later failure does not lose it.
      if (json) writeFileSync(json, `${JSON.stringify(runs, null, 2)}\n`);
    }
  } finally {
    await arena.clear();
  }
  console.log(targetTable(run));
}

function reportFrom(file) {
  for (const run of JSON.parse(readFileSync(file, 'utf8'))) {
    runs.push(run);
    const tables = Object.keys(run.results).map((name) => workloadTable(run, name));
    console.log([`\n${describeMachine(run)}`, ...tables, targetTable(run)].join('\n'));
  }
}

if (from) for (const file of from) reportFrom(file);
else for (const node of nodes) await measureOn(node);

if (chart) {
  const withSends = runs.filter(({ results }) => results.send);
  if (withSends.length === 0) throw new Error('--chart needs the send workload.');
  writeFileSync(chart, drawChart(withSends));
  console.error(`Wrote ${chart}`);
}
