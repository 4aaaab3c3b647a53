import type { Metadata } from '../types.ts';

/** A2A has no mark for a model's reasoning. These are the marks of ADK, fasta2a and Agno, on a part or on a message. */
export function isReasoning({ metadata }: { metadata?: Metadata }): boolean {
  return (
    metadata !== undefined &&
    (metadata.adk_thought === true ||
      metadata.type === 'thinking' ||
      metadata.agno_content_category === 'reasoning')
  );
}
