import { type FileHandle, mkdir, open, rm, writeFile } from 'node:fs/promises';
import { extname, join, parse } from 'node:path';
import filenamify from 'filenamify';
import mime from 'mime';
import { connect } from '../../client/connect.ts';
import { Credentials } from '../../client/credentials.ts';
import { type ConnectOptions, withDefaults } from '../../client/options.ts';
import { platformHttp } from '../../client/platform.ts';
import { messageOf } from '../../protocol/errors.ts';
import { mediaTypeOf, textOf } from '../../protocol/parts.ts';
import { isFromCaller } from '../../protocol/task-fold.ts';
import { describeState, isTerminal } from '../../protocol/task-state.ts';
import type { Artifact, Part } from '../../protocol/types.ts';
import { describeUrl, parseHttpUrl } from '../../support/urls.ts';
import { activity } from '../activity.ts';
import { connectOptions } from '../connect-options.ts';
import type { ConnectionFlags } from '../connection-flags.ts';
import { EXIT } from '../exit.ts';
import { print, printJson, remark } from '../output.ts';

type DownloadFlags = ConnectionFlags & { dir?: string; fetchUrls?: boolean };

/** An agent's name for a file can name no folder, and no hidden file. */
function safeName(name: string): string {
  const last = name.split(/[\\/]/).at(-1) ?? '';
  return filenamify(last.replace(/^[.\s-]+/, '') || 'artifact', { replacement: '_', maxLength: 60 });
}

/** An artifact's text parts are chunks of one text, so they make one file. */
function filesOf(artifact: Artifact): { name: string; part: Part }[] {
  const firstText = artifact.parts.find(({ text }) => text !== undefined);
  return artifact.parts.flatMap((part) => {
    if (part.text !== undefined && part !== firstText) return [];
    const name = safeName(part.filename || artifact.name || artifact.artifactId);
    const extension = extname(name) ? null : mime.getExtension(mediaTypeOf(part) ?? '');
    return {
      name: extension ? `${name}.${extension}` : name,
      part: part === firstText ? { text: textOf(artifact) } : part,
    };
  });
}

/** Never overwrites, and so never follows a link. */
async function createFile(
  folder: string,
  wanted: string,
  tried: Map<string, number>,
): Promise<{ path: string; file: FileHandle }> {
  const { name, ext } = parse(wanted);
  for (;;) {
    const count = (tried.get(wanted) ?? 0) + 1;
    const path = join(folder, count === 1 ? wanted : `${name}-${count}${ext}`);
    tried.set(wanted, count);
    const file = await open(path, 'wx').catch((error) =>
      error.code === 'EEXIST' ? undefined : Promise.reject(error),
    );
    if (file) return { path, file };
  }
}

/** The agent chose the address, so another origin is contacted only if the user says so, and without credentials. */
async function fetchFile(
  address: string,
  agentUrl: string,
  options: ConnectOptions,
  { fetchUrls }: DownloadFlags,
) {
  const url = parseHttpUrl(address);
  if (!url) throw new Error('its address is not an http:// or https:// URL');
  const { connectTimeoutMs, tls, signal = new AbortController().signal } = withDefaults(options);
  const credentials = new Credentials(options, [new URL(agentUrl).origin]);
  const isTrusted = credentials.trusts(url);
  if (!isTrusted && !fetchUrls) throw new Error(`it is at ${describeUrl(url)}. Add --fetch-urls to fetch it`);
  const request = await platformHttp(connectTimeoutMs, isTrusted ? tls : undefined);
  const { status, body } = await request({
    method: 'GET',
    url: url.href,
    headers: (await credentials.authFor(url)).headers,
    signal,
  });
  if (status === 200) return body;
  for await (const _chunk of body) break;
  throw new Error(`${describeUrl(url)} answered with HTTP status ${status}`);
}

function contentOf({ text, raw, data }: Part): string | Buffer {
  return text ?? (raw === undefined ? `${JSON.stringify(data, null, 2)}\n` : Buffer.from(raw, 'base64'));
}

export async function downloadCommand(url: string, id: string, flags: DownloadFlags): Promise<void> {
  const options = await connectOptions(flags, url);
  const { signal } = options;
  const agent = await connect(url, options);
  const task = await agent.getTask(id, { signal });
  const read = (part: Part) => {
    if (part.url === undefined) return contentOf(part);
    return agent.files.locate(part.url)
      ? agent.download(part, { signal })
      : fetchFile(part.url, url, options, flags);
  };
  const folder = flags.dir ?? safeName(id);
  const files = (task.artifacts ?? []).filter((artifact) => !isFromCaller(artifact)).flatMap(filesOf);
  if (files.length === 0) remark('The task has no artifacts.');
  else await mkdir(folder, { recursive: true });
  if (!isTerminal(task.status.state))
    remark(`The task is ${describeState(task.status.state)}, so there may be more to come.`);

  const saved: string[] = [];
  const tried = new Map<string, number>();
  for (const { name, part } of files) {
    const { path, file } = await createFile(folder, name, tried);
    try {
      await activity.during(async () => writeFile(file, await read(part)));
      saved.push(path);
      if (flags.output === 'text') print(`${path}\n`);
    } catch (error) {
      await rm(path);
      signal?.throwIfAborted();
      remark(`Did not save ${name}: ${messageOf(error)}`);
      process.exitCode = EXIT.failed;
    } finally {
      await file.close();
    }
  }
  if (flags.output === 'json') printJson({ files: saved });
}
