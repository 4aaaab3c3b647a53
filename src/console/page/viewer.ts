import type { AgentEntry, Session } from '../api/types.ts';
import { Agent } from './agent.ts';
import type { Credentials, Server } from './server.ts';
import { TabMemory } from './tab-memory.ts';
import { Talks } from './talk/talks.ts';

/** The signed-in user, and what the page holds for that user. */
export class Viewer {
  readonly server: Server;
  readonly memory: TabMemory;
  session: Session;
  readonly #opened = new Map<string, Promise<Talks>>();

  constructor(server: Server, session: Session) {
    this.server = server;
    this.session = session;
    this.memory = new TabMemory(session.owner);
  }

  renew(session: Session, credentials: Credentials): void {
    this.session = session;
    this.server.credentials = credentials;
  }

  findEntry({ agent, tenant }: { agent?: string; tenant?: string }): AgentEntry | undefined {
    return this.session.agents.find((entry) => entry.id === agent && entry.tenant === tenant);
  }

  open(entry: AgentEntry): Promise<Talks> {
    const { server, memory, session } = this;
    const opening =
      this.#opened.get(entry.path) ??
      Agent.open(server, entry, session.remote !== undefined).then((agent) => new Talks(agent, memory));
    this.#opened.set(entry.path, opening);
    opening.catch(() => this.#opened.delete(entry.path));
    return opening;
  }
}
