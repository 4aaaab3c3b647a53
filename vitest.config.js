import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

const ALL = ['src/**/*.test.ts', 'test/**/*.test.ts'];

/** Suites that install packages, drive a browser, start a program for each case or try many random cases. */
const SLOW = [
  'test/agent/deploys.test.ts',
  'test/agent/model/**/*.test.ts',
  'test/bench.test.ts',
  'test/check/{command,faults}.test.ts',
  'test/cli/{cli,preview,project,tasks}.test.ts',
  'test/console/{command,conversation,deployed,diagnose,firefox,operate,preview,search,talk}.test.ts',
  'test/{examples,fuzz,interop,upgrade}/**/*.test.ts',
  'test/faults/{crash,guilt}.test.ts',
  'test/files/storage.test.ts',
  'test/gateway/contract.test.ts',
  'test/limits/{heap,large-tasks}.test.ts',
  'test/mcp/{command,python}.test.ts',
  'test/models/{crash,mastra,templates}.test.ts',
  'test/package/{api,install}.test.ts',
  'test/replicas/{managed,postgres,restart}.test.ts',
];

/** What differs between Node's majors: SQLite's driver, async traces, the inspector, HTTP, TLS, loading, and `ai` 7. */
const DIFFERS_BY_NODE = [
  'src/**/*.test.ts',
  'test/agent/{group,replay,testing,turns,waits}.test.ts',
  'test/cli/tls.test.ts',
  'test/client/*.test.ts',
  'test/contract/{list,send,store,store-signals}.test.ts',
  'test/faults/{guilt,store-failure}.test.ts',
  'test/files/http.test.ts',
  'test/limits/requests-in-flight.test.ts',
  'test/models/{ai,contract,crash}.test.ts',
  'test/package/{client-bundle,demo,runtimes}.test.ts',
  'test/push/delivery.test.ts',
  'test/replicas/stored-data.test.ts',
  'test/server/{grpc,handler,wire}.test.ts',
];

/** A short run through the store's SQL and the built package. */
const ON_OLDEST_NODES = [
  'src/store/sqlite/open.test.ts',
  'test/contract/{store,store-signals}.test.ts',
  'test/package/runtimes.test.ts',
];

/** The files for each `--mode`. With none, every test runs. */
const SUITES = {
  quick: { exclude: SLOW },
  slow: { include: SLOW },
  node: { include: DIFFERS_BY_NODE },
  real: { include: ['test/models/real-model/run.ts'] },
  oldest: { include: ON_OLDEST_NODES },
};

/** Vitest starts the largest files first. These are small but long, and would run alone at the end. */
const START_FIRST = [
  'test/package/install.test.ts',
  'test/gateway/contract.test.ts',
  'test/bench.test.ts',
  'test/check/faults.test.ts',
  'test/examples/repair-shop.test.ts',
  'test/faults/guilt.test.ts',
  'test/package/api.test.ts',
  'test/models/templates.test.ts',
  'test/models/crash.test.ts',
];

class LongFilesFirst extends BaseSequencer {
  async sort(files) {
    const isLong = ({ moduleId }) => START_FIRST.some((path) => moduleId.endsWith(path));
    return (await super.sort(files)).toSorted((one, other) => isLong(other) - isLong(one));
  }
}

export default defineConfig(({ mode }) => ({
  test: {
    include: ALL,
    ...SUITES[mode],
    // Files share a process, since loading the source takes longer than most of them.
    isolate: false,
    // The built package is loaded as it is, which is much quicker.
    server: { deps: { external: [/\/dist\//] } },
    // Tests often wait, so one worker more than there are cores keeps them busy.
    maxWorkers: Math.min(availableParallelism() + 1, 8),
    sequence: { sequencer: LongFilesFirst },
    globalSetup: [
      'test/support/build.ts',
      'test/support/start-postgres.ts',
      'test/support/start-s3.ts',
      'test/support/optional-tools.ts',
    ],
    setupFiles: 'test/support/setup.ts',
    onConsoleLog: (text) => !text.includes('oidc-provider WARNING'),
    testTimeout: 30_000,
    hookTimeout: 30_000,
    expect: { requireAssertions: true, poll: { timeout: 10_000, interval: 10 } },
  },
}));
