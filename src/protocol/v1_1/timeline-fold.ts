import type {
  Artifact,
  Elicitation,
  StreamResponse,
  Task,
  TaskMessageUpdateEvent,
  TimelineEntry,
} from '../types.ts';

/** `StreamResponse` has no case for it, so that a program which handles the four cases of 1.0 still compiles. */
export const messageUpdateEvent = (messageUpdate: TaskMessageUpdateEvent) =>
  ({ messageUpdate }) as StreamResponse;

export const generationOf = ({ task, statusUpdate, artifactUpdate, messageUpdate }: StreamResponse) =>
  (task ?? statusUpdate ?? artifactUpdate ?? messageUpdate)?.generation;

/** The members that A2A 1.1 adds to a task, as `TaskFold` builds them from events with generations. */
export class TimelineFold {
  #generation: string | undefined;
  #entries: TimelineEntry[] = [];
  readonly #elicitations = new Map<string, Elicitation>();

  addTo(task: Task): void {
    task.generation = this.#generation;
    if (this.#entries.length > 0) task.timeline = this.#entries;
    if (this.#elicitations.size > 0) task.elicitations = [...this.#elicitations.values()];
  }

  apply(event: StreamResponse): void {
    const { task, statusUpdate, messageUpdate } = event;
    const generation = generationOf(event);
    for (const one of task?.elicitations ?? statusUpdate?.status.elicitations ?? [])
      this.#elicitations.set(one.elicitationId, one);
    if (generation === undefined) return;
    this.#generation = generation;
    if (task?.timeline?.length) this.#entries = [...task.timeline];
    else if (statusUpdate) this.#entries.push({ status: statusUpdate.status, generation });
    else if (messageUpdate) this.#entries.push({ message: messageUpdate.message, generation });
  }
}

/** Notes on a fold's own artifact that a chunk has come. `start` is from before the chunk, which may have replaced it. */
export function markChunk(
  artifact: Artifact,
  start: string | undefined,
  generation: string,
  isLast: boolean | undefined,
): void {
  artifact.startGeneration = start ?? generation;
  if (isLast) artifact.endGeneration = generation;
  else delete artifact.endGeneration;
}
