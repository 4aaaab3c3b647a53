/** Runs one random program as an agent, and holds what it does against the model. */
import { setTimeout as sleep } from 'node:timers/promises';
import { forever } from '../../support/calls.ts';

/** The model of one task. A path names one call in its program, the same in every turn. */
export class Subject {
  violations = [];
  /** The paths of the steps and streams whose outcome is committed. */
  recorded = new Set();
  /** The paths of the questions whose answer was accepted. */
  answered = new Set();
  /** By path: the text that each whole artifact or finished stream must have in the end. */
  artifacts = new Map();
  delegations = new Set();
  commits = 0;
  crashed = 0;
  #seen = new Map();
  #keys = new Map();
  #owners = new Map();
  #random;
  #count = 0;

  constructor(index, { root, crashes, seed }, supplier) {
    Object.assign(this, { index, root, crashes, supplier });
    this.#random = seed;
  }

  random(below) {
    this.#random = (this.#random * 48_271 + 11) % 2_147_483_647;
    return this.#random % below;
  }

  check(holds, rule, detail) {
    if (!holds) this.violations.push(`${rule}: program ${this.index}, ${detail}`);
  }

  run(task) {
    return this.#run(task, this.root, `${this.index}`, {}).then(() => 'done');
  }

  #see(path, value) {
    const text = JSON.stringify(value ?? null);
    const before = this.#seen.get(path) ?? text;
    this.#seen.set(path, before);
    this.check(before === text, 'seen again', `${path} gave ${before}, then ${text}`);
  }

  /** No two calls may have one key or one event. */
  #own(thing, path, rule) {
    this.check(
      (this.#owners.get(thing) ?? path) === path,
      rule,
      `${path} has the ${thing} of ${this.#owners.get(thing)}`,
    );
    this.#owners.set(thing, path);
  }

  #effect(path, node, where) {
    // A retry runs again what made the attempt fail.
    const mayRepeat = where.retried && (node.fails || node.body);
    this.check(!this.recorded.has(path) || mayRepeat, 'once', `${path} ran after its outcome was committed`);
    return where.retried ? path : `${path} ${++this.#count}`;
  }

  async #run(task, node, path, where) {
    const inner = (child, step, more = {}) =>
      this.#run(task, child, `${path}.${step}`, { ...where, ...more });
    const branches = (items) =>
      items.map(async (item, index) => {
        // The delay differs from turn to turn, and the journal does not see it.
        if (node.delays) await sleep(this.random(12));
        return inner(item, index);
      });
    switch (node.type) {
      case 'sequence':
      case 'loop':
        for (const [index, item] of (node.items ?? Array(node.times).fill(node.body)).entries())
          await inner(item, index);
        return;
      case 'all':
      case 'map': {
        const results = await Promise.allSettled(branches(node.items ?? Array(node.times).fill(node.body)));
        const failed = results.find(({ status }) => status === 'rejected');
        if (failed) throw failed.reason;
        return;
      }
      case 'race': {
        const racers = node.items.map((item, index) =>
          inner(item, index, { raced: true }).then(
            () => index,
            () => `${index} failed`,
          ),
        );
        const winner = await Promise.race(racers);
        return where.retried ? undefined : this.#see(path, winner);
      }
      case 'try':
        return inner(node.body, 'try').catch(() => inner(node.fallback, 'catch').catch(() => {}));
    }
    const outcome = await this.#call(task, node, path, where, inner).then(
      (value) => ({ value }),
      (error) => (error.name === 'AbortError' || /already ended/.test(error.message) ? forever() : { error }),
    );
    const { error } = outcome;
    if (error)
      this.check(/^failed |timed out$/.test(error.message), 'no other error', `${path}: ${error.stack}`);
    if (error?.name === 'TimeoutError') this.#see(`${path} timed out`, true);
    if (!(error && where.retried)) this.#see(path, error?.message ?? outcome.value);
    if (error) throw error;
  }

  timedOut(path) {
    return this.#seen.has(`${path} timed out`);
  }

  async #call(task, node, path, where, inner) {
    const { type, name, timeout } = node;
    if (type === 'step') {
      const work = async ({ key, attempt }) => {
        const mark = this.#effect(path, node, where);
        this.check((this.#keys.get(path) ?? key) === key, 'one key', `${path} had two keys`);
        this.#keys.set(path, key);
        this.#own(`key ${key}`, path, 'one key');
        if (node.body)
          await inner(node.body, 'in', { retried: where.retried || node.retried }).catch(() => {});
        await sleep(this.random(node.ms + 1));
        if (node.fails || (node.retried && attempt === 1))
          throw Object.assign(new Error(`failed ${mark}`), { path });
        return { path, mark };
      };
      const result = await task.step(name, work, { retry: { attempts: node.retried ? 2 : 1, delayMs: 1 } });
      this.check(result.path === path, 'own result', `${path} got the result of ${result.path}`);
      return result;
    }
    if (type === 'stream') {
      const subject = this;
      async function* chunks() {
        const mark = subject.#effect(path, node, where);
        for (let index = 0; index < node.chunks; index++)
          yield sleep(subject.random(node.ms + 1), `${mark};`);
        if (node.body) await inner(node.body, 'in').catch(() => {});
        if (node.fails) throw Object.assign(new Error(`failed ${mark}`), { path });
      }
      const { text } = await task.stream(name, chunks());
      this.check(
        text.split(';').length === node.chunks + 1 && (!text || text.split(/[ ;]/)[0] === path),
        'own result',
        `${path} got ${text}`,
      );
      if (text) this.artifacts.set(path, text);
      return text;
    }
    if (type === 'artifact') {
      // An artifact is not awaited until it is stored, so one that loses a race may rightly be lost with its step.
      if (!where.raced) this.artifacts.set(path, `${path};`);
      return task.artifact({ name, parts: [{ text: `${path};` }] });
    }
    if (type === 'ask' || type === 'authorize') {
      const { text, value } = await task[type](name, path, { timeout });
      this.check(
        text === path || value === path || text.startsWith('steer'),
        'own answer',
        `${path} got ${text || value}`,
      );
      return text || value;
    }
    if (type === 'delegate') {
      this.delegations.add(path);
      const onQuestion = node.answersItself ? ({ text }) => text : undefined;
      const { text } = await task.delegate(name, this.supplier, `${node.asks ? 'ask' : 'do'} ${path}`, {
        timeout,
        onQuestion,
      });
      this.check(text === path || text.startsWith('steer'), 'own answer', `${path} got ${text}`);
      return text;
    }
    if (type === 'sleep') return task.sleep(name, node.ms);
    if (type === 'callbackUrl' || type === 'patched') return task[type](name);
    const taken = [await task[type](name, ...(type === 'inbox' ? [] : [{ timeout }]))]
      .flat()
      .map((one) => one.text ?? one);
    // A wait that has lost a race may see an event that it then leaves to another.
    if (!where.raced) for (const thing of taken) this.#own(thing, path, 'taken once');
    return taken;
  }
}
