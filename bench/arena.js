import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { CONTENDERS } from './contenders.js';

const PROFILES = join(import.meta.dirname, 'profiles');

const blaming = (name, work) =>
  work.catch((cause) => Promise.reject(new Error(`${name}: ${cause.message}`, { cause })));

/** Holds the servers of a run on one Node, and measures them in turn. */
export class Arena {
  #installed;
  #removals = [];
  #removed = Promise.resolve();
  #behaviour;
  #servers = [];

  constructor(node, options) {
    this.node = node;
    this.options = options;
    this.#installed = new Map(options.contenders.map((name) => [name, CONTENDERS[name].install?.(node)]));
  }

  /**
   * Those of `names` that were chosen, started and warmed up. They stay for as long as the same behaviour of the agent is
   * asked for, so a heap that one workload filled does not slow the next. With `sharesCluster`, they use one PostgreSQL.
   */
  async servers(behaviour, names, warmUp, { sharesCluster } = {}) {
    if (behaviour === this.#behaviour) return this.#servers;
    await this.clear();
    this.#behaviour = behaviour;
    const atEnd = (remove) => this.#removals.push(remove);
    const { baseline } = this.options;
    const setting = { node: this.node, behaviour, atEnd, baseline, sharesCluster, shared: {} };
    for (const name of names.filter((one) => this.#installed.has(one))) {
      const starting = CONTENDERS[name].start({ ...setting, installed: this.#installed.get(name) });
      const server = { name, ...(await blaming(name, starting)) };
      await blaming(name, warmUp(server));
      this.#servers.push(server);
    }
    return this.#servers;
  }

  /**
   * Takes the `[name, measure]` pairs in turn, round after round, so that a change in the machine's speed falls on all
   * alike. Each round begins one further on. Gives each name's rounds.
   */
  async interleave(workload, measures, rounds = this.options.rounds) {
    const profiled = this.#servers.filter(({ name }) => this.options.profile && CONTENDERS[name].isOurs);
    for (const server of profiled) await server.probe('startProfile');
    const results = Object.fromEntries(measures.map(([name]) => [name, []]));
    for (let round = 0; round < rounds; round++) {
      const first = round % measures.length;
      for (const [name, measure] of [...measures.slice(first), ...measures.slice(0, first)])
        results[name].push(await blaming(name, measure()));
    }
    for (const server of profiled) {
      const file = join(PROFILES, `${workload}-${server.name}-node${this.node.major}.cpuprofile`);
      mkdirSync(PROFILES, { recursive: true });
      await server.probe('saveProfile', file);
      console.error(`Wrote ${file}`);
    }
    return results;
  }

  /** Also waits for an earlier call, which a signal may have made. */
  clear() {
    this.#behaviour = undefined;
    this.#servers = [];
    for (const remove of this.#removals.splice(0).reverse()) this.#removed = this.#removed.finally(remove);
    return this.#removed;
  }
}
