import { quote } from '../../protocol/errors.ts';
import type { Memo } from '../../store/task-store.ts';
import type { Agent } from '../define-agent.ts';
import { HEADER_KEY, type Header, type PatchValue } from '../journal/format.ts';
import type { StoredTask } from './stored-task.ts';

/** Which versions of the agent have run a task, and which patches it has taken. */
export class Versioning {
  /** As it was before this run. */
  readonly stored: Header;
  readonly #agent: Agent;
  readonly #patches: Map<string, PatchValue>;
  #isSaved: boolean;

  /** `requestVersion` is the agent's version when the turn's request came. Format 1 did not store it. */
  constructor(agent: Agent, { journal, memos }: StoredTask, requestVersion: string | undefined) {
    const isLegacy = journal.all.length > 0 || requestVersion === undefined;
    this.#agent = agent;
    this.stored =
      journal.header ??
      (isLegacy
        ? { legacyOrders: memos.length }
        : { startedVersion: requestVersion, version: requestVersion });
    this.#patches = new Map(Object.entries(this.stored.patches ?? {}));
    this.#isSaved = journal.header?.version === agent.version && this.stored.heldSince === undefined;
    for (const name of agent.retiredPatches ?? []) {
      const value = this.#patches.get(name);
      if (value === false || value === 'retired') continue;
      this.#patches.set(name, 'retired');
      this.#isSaved = false;
    }
  }

  get codeHasChanged(): boolean {
    return this.stored.version !== this.#agent.version;
  }

  /** What a divergence leads to. */
  get policy(): 'hold' | 'warn' {
    return (
      this.#agent.onDivergence ?? (this.stored.version !== undefined && this.codeHasChanged ? 'hold' : 'warn')
    );
  }

  /** Says so if the task is on the old path of a patch that the agent has retired. */
  get missingPath(): string | undefined {
    const name = this.#agent.retiredPatches?.find((one) => this.#patches.get(one) === false);
    return name === undefined
      ? undefined
      : `patched(${quote(name)}) was false in this task, but the agent lists it in retiredPatches`;
  }

  patchValue(name: string): PatchValue | undefined {
    return this.#patches.get(name);
  }

  /** A patch keeps its first value. */
  keepPatchValue(name: string, value: PatchValue): void {
    if (this.#patches.has(name)) return;
    this.#patches.set(name, value);
    this.#isSaved = false;
  }

  /** The header of a task that this code is running, if the stored one is out of date. */
  takeUnsaved(): Memo | undefined {
    if (this.#isSaved) return undefined;
    this.#isSaved = true;
    const patches = this.#patches.size > 0 ? Object.fromEntries(this.#patches) : undefined;
    const { startedVersion, keysFrom, legacyOrders } = this.stored;
    return [
      HEADER_KEY,
      { startedVersion, version: this.#agent.version, patches, keysFrom, legacyOrders } satisfies Header,
    ];
  }

  /** The header of a task that this code does not fit. It keeps the version that did. */
  held(heldSince: number, divergence: string, wasCutOff: boolean): Memo {
    return [HEADER_KEY, { ...this.stored, heldSince, divergence, wasCutOff: wasCutOff || undefined }];
  }
}
