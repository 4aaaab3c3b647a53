import type { Metadata } from '../types.ts';

/** A2A has no mark for a model's reasoning. These are the marks of ADK, fasta2a and Agno. */
const MARKS = Object.entries({ adk_thought: true, type: 'thinking', agno_content_category: 'reasoning' });

/** The mark that makes a part or a message reasoning, as metadata. */
export function reasoningMark(metadata: Metadata | undefined): Metadata | undefined {
  const mark = metadata && MARKS.find(([name, value]) => metadata[name] === value);
  return mark && Object.fromEntries([mark]);
}

export const isReasoning = ({ metadata }: { metadata?: Metadata }) => reasoningMark(metadata) !== undefined;
