import type { ConnectOptions } from '../client/options.ts';

/** What is kept of one task, to be looked for after a restart. */
export interface RememberedTask {
  /** The interface that made it, such as `JSONRPC 1.0`. */
  via: string;
  id: string;
  state: string;
  /** A digest of the content of its artifacts. */
  artifacts: string;
}

export interface CheckOptions {
  connect: ConnectOptions;
  /** Sends nothing that could start or change a task. */
  readOnly?: boolean;
  /** The run then cancels its tasks, and rejects with the signal's reason. */
  signal?: AbortSignal;
  /** The ids of the checks to run. `*` stands for any text. */
  only?: string[];
  /** A message that the agent finishes quickly. */
  prompt?: string;
  /** A message that keeps it working for some seconds. */
  longPrompt?: string;
  /** A message that makes it ask a question. */
  askPrompt?: string;
  answer?: string;
  /** The credentials of a caller who should not see the first one's tasks. */
  secondCaller?: Pick<ConnectOptions, 'bearer' | 'apiKey' | 'basic' | 'headers'>;
  /** What may be contacted, besides the given host and those of `connect.trustedOrigins`. */
  isAllowed?: (url: URL) => boolean;
  /** Where the webhook receiver listens, and the URL under which the agent reaches it. */
  webhook?: { host: string; port: number; url?: string };
  /** Restarts the agent. It need not wait until the agent is back. */
  restart?: () => Promise<void>;
  /** The restart is a user's command, so a pass needs the agent to have been seen to go away. */
  watchRestart?: boolean;
  /** Receives the remembered tasks, before a restart that the user performs. */
  beforeRestart?: (tasks: RememberedTask[]) => void;
  /** The remembered tasks to look for after that restart. */
  afterRestart?: RememberedTask[];
  /** The longest wait for a task or a restart, 30 s by default. Anything else gets a third of it. */
  waitMs?: number;
  /** After this long, 10 minutes by default, the remaining checks are skipped. */
  budgetMs?: number;
  onProgress?: (progress: { id: string; done: number; total: number }) => void;
}

const DEFAULTS = {
  prompt: 'Hello. This is a connection test: please reply briefly.',
  answer: 'This is a test: any answer will do.',
  waitMs: 30_000,
  budgetMs: 600_000,
};

export type CheckSettings = CheckOptions & typeof DEFAULTS & { briefWaitMs: number; signal: AbortSignal };

export function settingsOf(options: CheckOptions): CheckSettings {
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  const settings = { ...DEFAULTS, ...(Object.fromEntries(given) as CheckOptions) };
  const signal = AbortSignal.any([options.signal, options.connect.signal].filter((one) => one !== undefined));
  return { ...settings, signal, briefWaitMs: Math.ceil(settings.waitMs / 3) };
}
