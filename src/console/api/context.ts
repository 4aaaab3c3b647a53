import * as z from 'zod';
import type { OpenWait } from '../../agent/journal/waiting-for.ts';
import type { Authenticator } from '../../auth/authenticator.ts';
import type { Caller } from '../../protocol/service.ts';
import type { TaskStore, TaskSummary } from '../../store/task-store.ts';
import type { CallCounts, Session } from './types.ts';

export const text = z.string().min(1);

type Subject = { caller: Caller; tenant?: string };
type Agent = { id: string; path: string; profile: { name: string } };

/** What the console's API needs to answer one request. The server provides it, so the console does not import the server. */
export interface ConsoleContext {
  request: { signal: AbortSignal; header(lowerCaseName: string): string | undefined };
  settings: { versions: string[]; tenants: object };
  store: TaskStore;
  agents: Agent[];
  authenticator: Authenticator;
  /** Each `agent` must be one of `agents`. */
  authorizer: {
    permissions(caller: Caller): Session['may'];
    mayUse(subject: Subject, agent: Pick<Agent, 'id'>): boolean;
    requireAgentScopes(subject: Subject, agent: Pick<Agent, 'id'>): void;
    authorize(
      subject: Subject,
      agent: Pick<Agent, 'id'>,
      operation: 'GetTask',
      request: { id: string },
    ): Promise<void>;
  };
  /** Rejects if the request has no valid credentials, or the caller lacks the permission. */
  authenticate(permission?: keyof Session['may']): Promise<Caller>;
  params<Output>(schema: z.ZodType<Output>): Promise<Output>;
  /** The server's URL, from the configuration or the socket. A Host header could point the checker at another machine. */
  trustedUrl(): string;
  callCounts(): Promise<CallCounts>;
  /** Answers the request as `/push/deliveries` or `/push/retry` would, but for every caller's webhooks. */
  deliveries: { list(): Promise<object>; retry(): Promise<object> };
  waitsOf(task: TaskSummary): Promise<OpenWait[]>;
}
