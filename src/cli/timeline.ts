import { isFromCaller } from '../protocol/task-fold.ts';
import { describeState } from '../protocol/task-state.ts';
import type { Artifact, Task, TimelineEntry } from '../protocol/types.ts';
import { printTable } from './output.ts';
import { describeParts } from './transcript.ts';

type Row = [generation: string, from: string, what: string];

/** An entry of a kind that is not known gives no row. */
function entryRows({ generation, message, status }: TimelineEntry): Row[] {
  if (message) return [[generation, 'You', describeParts(message.parts)]];
  if (!status) return [];
  return [
    [generation, 'Agent', `[${describeState(status.state)}] ${describeParts(status.message?.parts ?? [])}`],
  ];
}

function artifactRows(artifact: Artifact): Row[] {
  const { artifactId, name = artifactId, startGeneration: start, endGeneration: end } = artifact;
  const span = end === undefined ? ', unfinished' : end === start ? '' : `, to ${end}`;
  return start ? [[start, isFromCaller(artifact) ? 'You' : 'Agent', `[artifact ${name}${span}]`]] : [];
}

/** Each artifact stands where it began. One that began before the first entry is left out with the entries of its time. */
export function printTimeline({ timeline = [], artifacts = [] }: Task): void {
  const since = Number(timeline[0]?.generation);
  const rows = [...timeline.flatMap(entryRows), ...artifacts.flatMap(artifactRows)]
    .filter(([generation]) => Number(generation) >= since)
    .sort(([one], [other]) => Number(one) - Number(other));
  if (rows.length > 0) printTable(['GENERATION', 'FROM', 'WHAT'], rows);
}
