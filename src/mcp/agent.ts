import type { AgentCard } from '../protocol/card-types.ts';
import type { Message, StreamResponse, Task } from '../protocol/types.ts';

/** What the tools need of an agent, wherever it runs. Aborting a signal ends the call, never the task. */
export interface BridgedAgent {
  /** Identifies the agent in handles, so it is the same in every process. It has no `#`. */
  readonly key: string;
  /** For people. It may come from a card. */
  readonly name: string;
  /** Whether its last progress note may be its answer. It is known once a stream has begun. */
  readonly notesMayAnswer: boolean;
  /** The events up to the end of the turn, or a direct reply. */
  send(message: Message, signal: AbortSignal): AsyncIterable<StreamResponse>;
  /** The task as it is, then its events. */
  subscribe(id: string, signal: AbortSignal): AsyncIterable<StreamResponse>;
  get(id: string, signal?: AbortSignal): Promise<Task>;
  cancel(id: string): Promise<Task>;
}

export type CardSummary = Pick<AgentCard, 'name' | 'description' | 'skills' | 'capabilities'>;

/** An agent that has a tool of its own. */
export interface Listing {
  readonly tool: string;
  /** The name that the tool had before the agent's card was read. */
  readonly formerTool?: string;
  readonly agent: BridgedAgent;
  /** Gives nothing if the caller is not to be offered the agent. */
  summarize(): Promise<CardSummary | undefined>;
}

/** The agents behind one MCP connection or request. */
export interface Directory {
  list(): Promise<Listing[]>;
  find(key: string): BridgedAgent | undefined;
  /** Absent if nobody can be told of a change to the list. */
  onChange?(listener: () => void): void;
  /** Absent unless the operator allows some hosts. */
  readonly discovery?: {
    readonly hosts: string[];
    /** Throws for a URL that is not on one of the hosts. */
    at(url: string): BridgedAgent & { card(): Promise<CardSummary> };
  };
}

/** How long a list of tools waits for a card, so that one silent agent does not hold up the others. */
const CARD_WAIT_MS = 3000;

/** Resolves once the card has been read, or could not be, or is late. */
export function waitForCard(reading: Promise<unknown> | undefined): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, CARD_WAIT_MS);
    const done = () => {
      clearTimeout(timer);
      resolve();
    };
    Promise.resolve(reading).then(done, done);
  });
}
