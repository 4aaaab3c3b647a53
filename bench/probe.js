/** Loaded into each Node server, to do what cannot be done from outside. It is idle until it is asked. */
import { writeFileSync } from 'node:fs';
import { Session } from 'node:inspector/promises';

const inspector = new Session();

const COMMANDS = {
  collect() {
    // The second pass frees what the first one's finalizers let go.
    globalThis.gc();
    globalThis.gc();
    const { heapUsed, external } = process.memoryUsage();
    return heapUsed + external;
  },
  async startProfile() {
    inspector.connect();
    await inspector.post('Profiler.enable');
    await inspector.post('Profiler.start');
  },
  async saveProfile(file) {
    writeFileSync(file, JSON.stringify((await inspector.post('Profiler.stop')).profile));
    inspector.disconnect();
  },
};

process.on('message', async ([command, argument]) =>
  process.send({ result: await COMMANDS[command](argument) }),
);
process.on('disconnect', () => process.exit());
