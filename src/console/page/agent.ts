import type { AgentClient } from '../../client/agent-client.ts';
import { connect } from '../../client/connect.ts';
import type { AgentCard } from '../../protocol/card-types.ts';
import { describedBy, FILES_PATH, filesParamsOf, MAX_INLINE_BYTES } from '../../protocol/files.ts';
import { readPeerCard } from '../../protocol/lenient/repair-card.ts';
import { CARD_PATH } from '../../protocol/read-card.ts';
import type { Part } from '../../protocol/types.ts';
import type { AgentEntry } from '../api/types.ts';
import { inlinePartOf, mediaTypeOfFile } from './content/files.ts';
import { SERVER_URL, type Server, withQuery } from './server.ts';
import { formatBytes } from './ui/format.ts';

/** Files up to this size in all go inside the message, where any agent can read them. */
const SMALL_BYTES = 1024 * 1024;

const sizeOf = (files: File[]) => files.reduce((sum, { size }) => sum + size, 0);

/** One agent, as the page calls it. */
export class Agent {
  readonly server: Server;
  readonly entry: AgentEntry;
  readonly card: AgentCard;
  readonly client: AgentClient;
  /** Set under `tasuki console`, where the page has no log to read. */
  readonly isRemote: boolean;

  /** The card's own addresses may be a proxy's, which the page may not call. */
  static async open(server: Server, entry: AgentEntry, isRemote: boolean): Promise<Agent> {
    const { path, rpcPath, version, tenant } = entry;
    const card = readPeerCard(await server.get(path + CARD_PATH));
    const here = { url: SERVER_URL + rpcPath, protocolBinding: 'JSONRPC', protocolVersion: version, tenant };
    const client = await connect(
      { ...card, supportedInterfaces: [here] },
      { fetch: server.fetch, versions: [version] },
    );
    // The public card is used if the rules or the agent withhold the extended one.
    const extended = card.capabilities.extendedAgentCard && (await client.getExtendedCard().catch(() => {}));
    return new Agent({ server, entry, card: extended || card, client, isRemote });
  }

  private constructor(fields: Pick<Agent, 'server' | 'entry' | 'card' | 'client' | 'isRemote'>) {
    this.server = fields.server;
    this.entry = fields.entry;
    this.card = fields.card;
    this.client = fields.client;
    this.isRemote = fields.isRemote;
  }

  get #uploads() {
    const params = filesParamsOf(this.client.card);
    return params?.uploadUrl === undefined ? undefined : params;
  }

  /** Throws if the agent cannot take these files in one message. */
  checkFiles(files: File[]): void {
    const limit = Number(this.#uploads?.maxFileBytes);
    const large = files.find(({ size }) => size > limit);
    if (large) throw new Error(`${large.name} is larger than the agent's limit of ${formatBytes(limit)}`);
    if (!this.#uploads && sizeOf(files) > MAX_INLINE_BYTES)
      throw new Error(
        `This agent takes no uploads, so attachments may hold ${formatBytes(MAX_INLINE_BYTES)} in all`,
      );
  }

  async partsOf(files: File[], signal: AbortSignal, onProgress: (file: File, share: number) => void) {
    // Base64 makes a file a third larger, and the rest of the message needs room too.
    const room = Math.min(SMALL_BYTES, Number(this.#uploads?.maxRequestBytes) / 2 || Infinity);
    if (!this.#uploads || sizeOf(files) <= room) return Promise.all(files.map(inlinePartOf));
    const parts: Part[] = [];
    for (const file of files) {
      const description = { filename: file.name, mediaType: mediaTypeOfFile(file) };
      const path = withQuery(this.entry.path + FILES_PATH, description);
      onProgress(file, 0);
      const { url } = await this.server.upload<{ url: string }>(path, file, signal, (share) =>
        onProgress(file, share),
      );
      parts.push(describedBy({ url }, description));
    }
    return parts;
  }
}
