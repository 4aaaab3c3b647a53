/** What no server has, such as a draft. It lasts through a reload, and ends with the tab or the sign-in. */
import { parseJson } from '../../support/json.ts';

const STORAGE_KEY = `tasuki:memory:${location.pathname}`;

type Stored = { owner: string; values: Record<string, unknown> };

let isClosed = false;

export function forgetTab(): void {
  isClosed = true;
  sessionStorage.removeItem(STORAGE_KEY);
}

export class TabMemory {
  readonly #stored: Stored;
  readonly #sources = new Map<string, () => unknown>();

  constructor(owner: string) {
    const stored = parseJson(sessionStorage.getItem(STORAGE_KEY) ?? '') as Stored | undefined;
    this.#stored = stored?.owner === owner ? stored : { owner, values: {} };
    addEventListener('pagehide', () => this.#save(), { once: true });
  }

  /** Gives what `source` gave when the page was last left. */
  keep<Value>(name: string, source: () => Value): Value | undefined {
    this.#sources.set(name, source);
    return this.#stored.values[name] as Value | undefined;
  }

  /** One value at a time, so that one which is too large for the browser loses no other. */
  #save(): void {
    const { values } = this.#stored;
    for (const [name, source] of isClosed ? [] : this.#sources) {
      try {
        values[name] = source();
        sessionStorage.setItem(STORAGE_KEY, JSON.stringify(this.#stored));
      } catch {
        delete values[name];
      }
    }
  }
}
