import { randomUUID } from 'node:crypto';
import { artifactEvent } from '../../protocol/events.ts';
import type { Artifact } from '../../protocol/types.ts';
import { hash } from '../../support/hash.ts';
import type { CallRecord, Entry } from '../journal/format.ts';
import type { CallScope } from '../journal/scope.ts';
import type { AgentRun } from '../run/agent-run.ts';

type ArtifactFields = Omit<Artifact, 'artifactId'> & { artifactId?: string };

const digestOf = (fields: ArtifactFields) => hash('sha1', JSON.stringify(fields), 'base64url');

/**
 * The digest is made only if the entry is stored, which it is not by the write that finishes the task. A getter in an
 * object literal would do that too, but V8 keeps such a getter in its old generation, and with it the whole run.
 */
class ArtifactEntry implements Entry {
  readonly format: Entry['format'];
  readonly artifactId: string;
  readonly to = Date.now();
  readonly #fields: ArtifactFields;

  constructor(format: Entry['format'], artifactId: string, fields: ArtifactFields) {
    this.format = format;
    this.artifactId = artifactId;
    this.#fields = fields;
  }

  get digest(): string {
    return digestOf(this.#fields);
  }

  toJSON(): Entry {
    return { ...this, digest: this.digest };
  }
}

/** The whole artifacts of one run. They give the code no result, so they have no place in the order of outcomes. */
export class WholeArtifacts {
  readonly #run: AgentRun;
  /** Calls that were paired with a record of other content, by that record's stem and digest. */
  readonly #mismatched = new Map<string, () => void>();
  #skippedQuestion = false;

  constructor(run: AgentRun) {
    this.#run = run;
  }

  /** Does nothing if an earlier turn or attempt sent this artifact. Gives a promise if the store has to catch up. */
  add(fields: ArtifactFields): Promise<unknown> | undefined {
    const { journal } = this.#run;
    const { scope } = journal.context;
    const name = fields.artifactId ?? fields.name ?? '';
    const stem = journal.stemOf(scope, 'artifact', name);
    const namesakes = scope.unclaimed(stem);
    const sendNew = (given = fields) => this.#send(scope.add(stem, 'artifact', name), given);
    if (scope.closed) return undefined;
    if (namesakes.length === 0 && this.#mismatched.size === 0) return sendNew();

    const digest = digestOf(fields);
    const same = namesakes.find(({ entry }) => entry.digest === digest);
    if (same) return void scope.claim(same);
    // Another branch came first and took this artifact's record, so it is that one's artifact that is new.
    const displaced = !journal.hasNewOutcome && this.#mismatched.get(stem + digest);
    if (displaced) return void (this.#mismatched.delete(stem + digest) && displaced());
    return namesakes[0] ? this.#sendChanged(scope, scope.claim(namesakes[0]), fields, sendNew) : sendNew();
  }

  /** The code has skipped a question, so what differed from the record is new output after all. */
  sendMismatched(): void {
    this.#skippedQuestion = true;
    for (const send of this.#mismatched.values()) send();
    this.#mismatched.clear();
  }

  /** A step that runs again replaces its artifact. At the top level, the difference is taken for a timestamp or the like. */
  #sendChanged(
    scope: CallScope,
    record: CallRecord,
    fields: ArtifactFields,
    sendNew: () => Promise<unknown> | undefined,
  ) {
    if (scope.record || record.entry.digest === undefined) return this.#send(record, fields);
    if (this.#skippedQuestion) return sendNew();
    this.#mismatched.set(record.stem + record.entry.digest, sendNew);
    return undefined;
  }

  #send(record: CallRecord, fields: ArtifactFields): Promise<unknown> | undefined {
    const artifactId = fields.artifactId ?? record.entry.artifactId ?? randomUUID();
    record.entry = new ArtifactEntry(record.entry.format, artifactId, fields);
    this.#run.output.save(record);
    return this.#run.output.emit(
      artifactEvent(this.#run, { artifact: { artifactId, ...fields }, lastChunk: true }),
    );
  }
}
