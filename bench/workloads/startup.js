import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { check } from '../calls.js';
import { CLI } from '../contenders.js';

const STARTS_A_ROUND = 4;

const IMPORT = "import { connect } from 'tasuki/client'; process.stdout.write(typeof connect)";

const PROGRAMS = {
  'empty node': { args: ['--eval', ''], output: /^$/ },
  'tasuki --help': { args: [CLI, '--help'], output: /^Usage: tasuki/ },
  'import the client': { args: ['--input-type=module', '--eval', IMPORT], output: /^function$/ },
};

async function time(node, { args, output }) {
  const start = performance.now();
  // Variables such as NODE_EXTRA_CA_CERTS slow every start, which would flatter the ratios.
  const printed = execFileSync(node.path, args, { cwd: join(CLI, '../../..'), env: {}, encoding: 'utf8' });
  const ms = performance.now() - start;
  check(output.test(printed), output, printed);
  return { checked: 1, ms };
}

export const startup = {
  contenders: ['tasuki'],
  title: () => 'From start to exit',
  columns: [{ figure: 'ms', heading: 'ms', spread: true }],
  async measure(arena, workload) {
    await arena.clear();
    const measures = Object.entries(PROGRAMS).map(([name, program]) => [
      name,
      () => time(arena.node, program),
    ]);
    // This fills the file cache.
    await arena.interleave(workload, measures, 1);
    return arena.interleave(workload, measures, arena.options.rounds * STARTS_A_ROUND);
  },
};
