import { copyFile, type FilePeer, inlineFiles, uploadFiles } from '../../files/transfer.ts';
import {
  fileNotFound,
  filesMentionedIn,
  parseFileUrl,
  stableUrlOf,
  urlPartsIn,
  urlPartsOf,
  withUrls,
} from '../../protocol/files.ts';
import type { Part } from '../../protocol/types.ts';
import type { AgentRun } from '../run/agent-run.ts';
import type { DelegateClient } from './client.ts';

type RunStep = <Result>(action: string, work: () => Promise<Result>) => Promise<Result>;

const isStored = ({ url }: Part) => parseFileUrl(url) !== undefined;

/**
 * Copies files to and from the agent that a task is delegated to. Each copy is a step, so a send that is repeated has
 * the same URLs. Whether there is a step depends on the parts alone, and so is the same in a replay.
 */
export class DelegatedFiles {
  readonly #run: AgentRun;
  readonly #client: () => DelegateClient;
  readonly #step: RunStep;
  readonly #signal: AbortSignal;

  constructor(
    run: AgentRun,
    { client, signal }: { client(): DelegateClient; signal: AbortSignal },
    step: RunStep,
  ) {
    this.#run = run;
    this.#client = client;
    this.#step = step;
    this.#signal = signal;
  }

  /** Resolves to a function that gives the parts to send. Gives nothing at once if they can go as they are. */
  outbound(parts: Part[] | undefined): Promise<() => Promise<Part[]>> | undefined {
    if (!parts || filesMentionedIn(parts).length === 0) return undefined;
    return this.#step('upload', () => this.#upload(parts)).then((uploaded) => async () => {
      if (uploaded) return uploaded;
      const { transfer, serverUrl } = await this.#open();
      return inlineFiles(transfer, parts, serverUrl);
    });
  }

  /** Resolves to the result with our caller's own copy of each file. Gives nothing at once if it has no file. */
  inbound<Result extends object>(result: Result): Promise<Result> | undefined {
    if (!urlPartsIn(result, 'output').some(isStored)) return undefined;
    return this.#step('download', () => this.#download(result)).then((urls) =>
      withUrls(result, (url) => new Map(urls).get(url)),
    );
  }

  get #peer(): FilePeer | undefined {
    return (this.#client() as { files?: FilePeer }).files;
  }

  async #open() {
    const { id: taskId, task, services, withStore: retry } = this.#run;
    const { files, ownUrl } = services.fileHost();
    return {
      serverUrl: await ownUrl,
      transfer: { files, taskId, agent: task.agent, owner: task.owner, signal: this.#signal, retry },
    };
  }

  async #upload(parts: Part[]): Promise<Part[] | undefined> {
    const peer = this.#peer;
    const { transfer } = await this.#open();
    const { files, owner, retry } = transfer;
    const fromCaller = filesMentionedIn(
      this.#run.history.flatMap(({ role, parts }) => (role === 'ROLE_USER' ? parts : [])),
    );
    const theirs = new Set<string>();
    for (const url of [...urlPartsOf(parts).map((part) => part.url), ...filesMentionedIn(parts)])
      if (peer?.locate(url) && !(await files.find(url, owner, retry))) theirs.add(stableUrlOf(url));
    // To the other agent all our callers are one, so none may name a file that is stored there.
    if (fromCaller.some((path) => theirs.has(path))) throw fileNotFound();
    if (!peer?.takesUploads) return undefined;
    const sent: Part[] = [];
    for (const part of parts)
      sent.push(
        ...(part.url && theirs.has(stableUrlOf(part.url))
          ? [part]
          : await uploadFiles(transfer, peer, [part])),
      );
    return sent;
  }

  async #download(result: object): Promise<[theirs: string, ours: string][]> {
    const peer = this.#peer;
    const { transfer, serverUrl } = await this.#open();
    const { files, taskId, retry } = transfer;
    const urls: [string, string][] = [];
    for (const part of urlPartsIn(result, 'output')) {
      if (!peer?.locate(part.url)) continue;
      const id = await copyFile(transfer, peer, part);
      await files.keep(taskId, [id], retry);
      urls.push([part.url, files.links.urlOf(id, serverUrl)]);
    }
    return urls;
  }
}
