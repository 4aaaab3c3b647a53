import { quote } from '../../protocol/errors.ts';
import { isTerminal } from '../../protocol/task-state.ts';
import type { Artifact, StreamResponse, Task } from '../../protocol/types.ts';
import { type Check, onEach, PREVIEW } from '../check.ts';
import { fail, listed, pass, untestable } from '../finding.ts';
import { resultOf, scenario, taskIn } from '../scenarios/shared.ts';
import { secondSend } from '../scenarios/tasks.ts';
import type { Link } from '../wire/link.ts';
import { lastState } from './streams.ts';

/** A task as it is stored, and the events that made it. An agent that does not stream gives only the task. */
const stored = scenario(async (link: Link) => {
  const { answer: sent } = await secondSend(link);
  const read = await link.call('GetTask', { id: taskIn(sent).id });
  return { sent, read, events: sent.results as StreamResponse[], task: resultOf(read) };
});

function orderProblems({ timeline = [], generation }: Task, events: StreamResponse[]): string[] {
  const numbers = timeline.map((entry) => BigInt(entry.generation));
  const problems = numbers.flatMap((number, index) => {
    if (number > BigInt(generation ?? 0)) return `entry ${number} is past the task's generation`;
    return number > (numbers[index - 1] ?? 0n) ? [] : `entry ${number} is out of order`;
  });
  for (const { generation: at, status } of events.flatMap(({ statusUpdate }) => statusUpdate ?? [])) {
    // An agent may keep only the latest entries.
    if (at === undefined || BigInt(at) < (numbers[0] as bigint)) continue;
    if (timeline.find((entry) => entry.generation === at)?.status?.state !== status.state)
      problems.push(`the status update of generation ${at} is not there`);
  }
  return problems;
}

function placeProblems(artifact: Artifact, task: Task, events: StreamResponse[]): string[] {
  const { artifactId, startGeneration: start, endGeneration: end } = artifact;
  const name = quote(artifactId);
  if (start === undefined) return [`${name} has no startGeneration`];
  if (BigInt(end ?? start) < BigInt(start)) return [`${name} ends before it starts`];
  if (BigInt(end ?? start) > BigInt(task.generation ?? 0)) return [`${name} is past the task's generation`];
  const chunks = events.flatMap(({ artifactUpdate: chunk }) =>
    chunk?.artifact.artifactId === artifactId ? chunk : [],
  );
  const [first, last] = [chunks[0], chunks.at(-1)];
  const wasInSnapshot = events[0]?.task?.artifacts?.some((one) => one.artifactId === artifactId);
  if (first && !wasInSnapshot && first.generation !== start)
    return [`${name} starts at ${start}, and its first chunk came at ${first.generation}`];
  if (last?.lastChunk && last.generation !== end)
    return [`${name} ends at ${end ?? 'no generation'}, and its last chunk came at ${last.generation}`];
  return [];
}

export const TIMELINE: Check[] = [
  {
    id: 'timeline-kept',
    title: "A task has a timeline, with the caller's message",
    section: '3.2.8',
    fix: "Add each of the caller's messages and each status to the task's timeline.",
    advisory: true,
    run: onEach(async (link) => {
      const { sent, read, task } = await stored(link);
      if (!task.timeline?.length) return fail('The task has no timeline', read);
      return task.timeline.some(({ message }) => message?.messageId === sent.messageId)
        ? pass('It has', read)
        : fail("The timeline lacks the caller's message", read);
    }, PREVIEW),
  },
  {
    id: 'timeline-order',
    title: 'The timeline has each status update, in order of generation',
    section: '3.2.8',
    fix: 'Append an entry for each status update, with the generation of its event.',
    run: onEach(async (link) => {
      const { sent, read, task, events } = await stored(link);
      if (!task.timeline?.length) untestable('The task has no timeline', read);
      const problems = orderProblems(task, events);
      return problems.length > 0 ? fail(listed(problems), read, sent) : pass('It has', read);
    }, PREVIEW),
  },
  {
    id: 'timeline-length',
    title: 'timelineLength gives only the latest entries, and 0 gives none',
    section: '3.2.4',
    fix: 'Return at most that many entries, from the end. Tell 0 from an absent value.',
    run: onEach(async (link) => {
      const { id, timeline = [] } = (await stored(link)).task;
      if (timeline.length < 2) untestable('The timeline is too short to cut');
      const [none, one] = [
        await link.call('GetTask', { id, timelineLength: 0 }),
        await link.call('GetTask', { id, timelineLength: 1 }),
      ];
      if (resultOf(none).timeline?.length) return fail('A length of 0 gave entries', none);
      const { timeline: cut = [] } = resultOf(one);
      if (cut.length > 1) return fail(`A length of 1 gave ${cut.length} entries`, one);
      return cut.every(({ generation }) => BigInt(generation) >= BigInt(timeline.at(-1)?.generation ?? 0))
        ? pass('It does', none, one)
        : fail('A length of 1 gave an earlier entry', one);
    }, PREVIEW),
  },
  {
    id: 'timeline-artifacts',
    title: 'An artifact has the generations of its first and last chunks',
    section: '3.2.8',
    fix: 'Set startGeneration when an artifact first appears, and endGeneration when it is complete.',
    run: onEach(async (link) => {
      const { sent, read, task, events } = await stored(link);
      const { artifacts = [] } = task;
      if (artifacts.length === 0)
        untestable('The task has no artifact. Give a --prompt that makes one', read);
      if (!isTerminal(lastState(events))) untestable('The task did not finish', sent);
      if (artifacts.every(({ startGeneration, endGeneration }) => !startGeneration && !endGeneration))
        untestable('The artifacts have no generations, and need not', read);
      const problems = artifacts.flatMap((artifact) => placeProblems(artifact, task, events));
      return problems.length > 0 ? fail(listed(problems), read, sent) : pass('It has', read);
    }, PREVIEW),
  },
];
