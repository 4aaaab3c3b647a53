import { setTimeout as sleep } from 'node:timers/promises';
import type { FileHost } from '../../files/files.ts';
import { copyFile, inlineFiles, type Transfer, uploadFiles } from '../../files/transfer.ts';
import { A2AError, hasReason, isOwnError } from '../../protocol/errors.ts';
import { withOutputUrls } from '../../protocol/files.ts';
import type { Message, Part } from '../../protocol/types.ts';
import { backoffMs } from '../../support/duration.ts';
import type { Upstream } from './upstream.ts';
import type { UpstreamClient } from './upstream-client.ts';
import { FileNotCopied, forLog, wasRefused } from './upstream-errors.ts';

/** Callers' files go to the upstream and its files come to them as copies, so each is one caller's and has our address. */
export class RelayedFiles {
  readonly #upstream: Upstream;
  readonly #client: UpstreamClient;
  readonly #host: FileHost;
  readonly #transfer: Transfer;

  constructor(upstream: Upstream, client: UpstreamClient, host: FileHost, task: Omit<Transfer, 'files'>) {
    this.#upstream = upstream;
    this.#client = client;
    this.#host = host;
    this.#transfer = { ...task, files: host.files };
  }

  /** If this throws, the upstream has not had the message. */
  async outbound(message: Message): Promise<Message> {
    const { files, ownUrl } = this.#host;
    const peer = this.#client.files;
    if (!files.areNamedIn({ message })) return message;
    try {
      const parts = peer.takesUploads
        ? await uploadFiles(this.#transfer, peer, message.parts)
        : await inlineFiles(this.#transfer, message.parts, await ownUrl);
      return { ...message, parts };
    } catch (cause) {
      throw wasRefused(cause)
        ? cause
        : new A2AError('UNREACHABLE', 'A file did not get to the upstream agent', { cause });
    }
  }

  /** A copy's URL is only a path, so that it is the same whichever replica made it. */
  inbound<Result extends object>(result: Result): Promise<Result> {
    return withOutputUrls(result, (part) =>
      this.#client.files.locate(part.url) ? this.#copy(part) : undefined,
    );
  }

  async #copy(part: Part & { url: string }): Promise<string> {
    const { files, signal } = this.#transfer;
    const upstream = this.#upstream;
    for (const since = Date.now(); ; await sleep(backoffMs(since, 250, 5000), undefined, { signal })) {
      try {
        return files.links.urlOf(await copyFile(this.#transfer, this.#client.files, part));
      } catch (cause) {
        const isOutage =
          hasReason(cause, 'UNREACHABLE', 'CONNECTION_LOST', 'TIMEOUT') ||
          (hasReason(cause, 'UNAVAILABLE') && !isOwnError(cause));
        if (isOutage && Date.now() - since < upstream.settings.reconnectTimeoutMs) continue;
        const why = isOwnError(cause) && !isOutage ? cause.message : upstream.explain(cause).message;
        throw new FileNotCopied(`A file of the upstream agent could not be copied. ${why}`, {
          cause: isOwnError(cause) ? cause : forLog(cause),
        });
      }
    }
  }
}
