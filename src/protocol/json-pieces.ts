/** Writes a result that holds large tasks as JSON text, a piece at a time. */
import { randomUUID } from 'node:crypto';
import type { Dialect } from './dialect.ts';
import { type LargeTask, replaceLargeTasks, smallFieldsOf } from './large-task.ts';
import { artifactKey, TaskFold } from './task-fold.ts';
import type { Artifact, Part, StreamResponse, Task } from './types.ts';

export interface ResultWriter {
  dialect: Dialect;
  /** Makes what is stored fit to send, as by signing the URLs of files. */
  present<Result extends object>(result: Result): Result | Promise<Result>;
  /** A small result as JSON text. */
  encode(result: object): string;
}

/** Gives some content of a task as the dialect writes it. Every dialect has these names for the lists. */
type Translate = (
  content: Pick<Task, 'artifacts' | 'history' | 'timeline'>,
) => Promise<{ artifacts: [{ parts: unknown[] }]; history: unknown[]; timeline: unknown[] }>;

/** The JSON of a string or a list, without its quotes or brackets. */
const inner = (value: string | unknown[]) => JSON.stringify(value).slice(1, -1);

/** One artifact. Its parts come first, since a later chunk may change its other fields. */
class ArtifactJson {
  readonly key: string;
  readonly fold = new TaskFold({ id: '', status: { state: 'TASK_STATE_WORKING' } });
  readonly #translate: Translate;
  /** Set while the last text part is open, since the next chunk may be joined to it. It is the JSON that ends the part. */
  #endOfText: string | undefined;
  #separator = '';

  constructor(key: string, translate: Translate) {
    this.key = key;
    this.#translate = translate;
  }

  get #artifact(): Artifact {
    return this.fold.artifact(this.key) as Artifact;
  }

  /** Takes the parts out of the fold, but for an emptied copy of an open one. */
  async takeParts(): Promise<string> {
    const parts = this.#artifact.parts.splice(0);
    const last = parts.at(-1);
    if (last?.text !== undefined) this.#artifact.parts.push({ ...last, text: '' } as Part);
    let json = this.#endOfText === undefined ? '' : inner(parts.shift()?.text ?? '');
    if (parts.length === 0) return json;

    const mark = randomUUID();
    if (last?.text !== undefined) parts[parts.length - 1] = { ...last, text: mark } as Part;
    const { artifacts } = await this.#translate({ artifacts: [{ artifactId: this.key, parts }] });
    const [before, after] = inner(artifacts[0].parts).split(mark);
    json += `${this.#endOfText ?? ''}${this.#separator}${before}${inner(last?.text ?? '')}`;
    [this.#endOfText, this.#separator] = [after, ','];
    return json;
  }

  async end(): Promise<string> {
    const parts = await this.takeParts();
    const { artifacts } = await this.#translate({ artifacts: [{ ...this.#artifact, parts: [] }] });
    return `${parts}${this.#endOfText ?? ''}],${JSON.stringify({ ...artifacts[0], parts: undefined }).slice(1)}`;
  }
}

/** The members `artifacts`, `history` and `timeline`, each after a comma. */
async function* contentOf(task: LargeTask, translate: Translate): AsyncGenerator<string> {
  let artifact: ArtifactJson | undefined;
  let hasArtifacts = false;
  let openList: 'history' | 'timeline' | undefined;
  const endArtifacts = async () => {
    const open = artifact;
    artifact = undefined;
    return open ? `${await open.end()}]` : '';
  };
  const add = async (piece: StreamResponse, key: string) => {
    const before = artifact ? `${await artifact.end()},` : ',"artifacts":[';
    artifact = new ArtifactJson(key, translate);
    artifact.fold.apply(piece);
    hasArtifacts = true;
    return `${before}{"parts":[`;
  };

  for await (const batch of task.pieces()) {
    let json = '';
    for (const piece of batch) {
      const key = piece.artifactUpdate && artifactKey(piece.artifactUpdate.artifact);
      if (key === undefined) continue;
      if (key === artifact?.key) artifact.fold.apply(piece);
      else json += await add(piece, key);
    }
    const lists = {
      history: batch.flatMap(({ message }) => message ?? []),
      timeline: batch.flatMap(({ entry }) => entry ?? []),
    };
    for (const name of ['history', 'timeline'] as const) {
      if (lists[name].length === 0) continue;
      const items = inner((await translate({ [name]: lists[name] }))[name]);
      json += `${await endArtifacts()}${openList === name ? ',' : `${openList ? ']' : ''},"${name}":[`}${items}`;
      openList = name;
    }
    yield json + ((await artifact?.takeParts()) ?? '');
  }
  yield `${await endArtifacts()}${openList ? ']' : ''}${task.artifacts && !hasArtifacts ? ',"artifacts":[]' : ''}`;
}

/** The text is what `writer` would make of the whole result, but for the order of members. */
export async function* jsonPieces(result: object, writer: ResultWriter): AsyncGenerator<string> {
  const mark = randomUUID();
  const tasks: LargeTask[] = [];
  const marked = await replaceLargeTasks(result, (task) => {
    tasks.push(task);
    return { ...smallFieldsOf(task), artifacts: undefined, [mark]: 0 };
  });
  const between = writer.encode(await writer.present(marked)).split(`,"${mark}":0`);
  for (const [index, task] of tasks.entries()) {
    const { id, contextId, status } = task;
    const translate = async (content: object) => {
      const some = await writer.present({ id, contextId, status: { state: status.state }, ...content });
      return writer.dialect.writeResult('GetTask', some);
    };
    yield between[index] as string;
    yield* contentOf(task, translate as Translate);
  }
  yield between[tasks.length] as string;
}
