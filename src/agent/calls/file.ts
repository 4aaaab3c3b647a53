import { randomUUID } from 'node:crypto';
import { fileDescription } from '../../files/description.ts';
import { artifactEvent } from '../../protocol/events.ts';
import { describedBy, type FileDescription } from '../../protocol/files.ts';
import type { Part } from '../../protocol/types.ts';
import { acceptBody, type FileBody, releaseBody } from '../../support/bytes.ts';
import type { Call } from '../journal/call.ts';
import { recordError } from '../journal/errors.ts';
import type { Outcome } from '../journal/format.ts';
import { checkedAsIs, checkName, markAsArtifact } from '../outputs.ts';
import type { AgentRun } from '../run/agent-run.ts';

type FileContent = FileBody | (() => FileBody | Promise<FileBody>);

/** The call is stored first, so an attempt after a crash has the same identity, and finds a file that was finished. */
async function store(
  run: AgentRun,
  call: Call,
  make: () => Promise<FileBody>,
  description: FileDescription,
): Promise<Outcome> {
  const { entry, record } = call;
  const { agent, owner } = run.task;
  if (call.isNew && !(await run.store(record))) return {};
  const { files, ownUrl } = run.services.fileHost();
  const serverUrl = await ownUrl;
  const file = await files
    .put(make, {
      agent,
      owner,
      ...description,
      signal: run.signal,
      retry: run.withStore,
      source: [run.id, record.key],
    })
    .catch((error) => {
      if (!run.journal.stopped) run.log.warn({ err: error, taskId: run.id }, 'a file was not stored');
      return { error: recordError(error) };
    });
  if ('error' in file) return file;
  if (!run.output.isLive && !(await run.untilLive())) return {};

  // The outcome is committed with the artifact, which makes the task refer to the file.
  const part = describedBy({ url: files.links.urlOf(file.id, serverUrl) }, file);
  entry.artifactId ??= randomUUID();
  entry.outcome = { value: part };
  run.output.save(record);
  const artifact = { artifactId: entry.artifactId, name: record.name, parts: [part] };
  run.output.emit(artifactEvent(run, { artifact, lastChunk: true }));
  return entry.outcome;
}

export function file(run: AgentRun, name: string, content: FileContent, options?: object): Promise<Part> {
  const { journal } = run;
  if (typeof content !== 'function') acceptBody(content, 'task.file');
  checkName(name, 'file');
  const description = checkedAsIs(fileDescription, { ...options, filename: name }, 'arguments for task.file');
  let isTaken = false;
  const make = async () => {
    isTaken = true;
    return typeof content === 'function' ? acceptBody(await content(), 'task.file') : content;
  };
  const release = () => isTaken || typeof content === 'function' || releaseBody(content);
  if (journal.stopped) release();
  return journal.perform({
    kind: 'file',
    name,
    start: (call) => journal.within(call, () => store(run, call, make, description)),
    result: ({ entry }) => markAsArtifact({ ...(entry.outcome?.value as Part) }),
    closed: release,
  });
}
