import * as z from 'zod';
import { describeViolations } from '../../../protocol/errors.ts';
import { violationsOf } from '../../../protocol/violations.ts';
import { parseJson } from '../../../support/json.ts';
import type { AgentEntry } from '../../api/types.ts';
import { API, type Server } from '../server.ts';
import { Model } from '../ui/model.ts';

export const VERDICTS = ['fail', 'warn', 'pass', 'skip'] as const;

const MAX_REPORT_BYTES = 32 * 1024 * 1024;

const text = z.string().optional();

/** A saved report may come from anywhere, and from another version. */
const reportSchema = z.looseObject({
  url: text,
  agent: text,
  checkedAt: text,
  leftRunning: z.array(z.string()).optional(),
  checks: z.array(
    z.looseObject({
      id: z.string(),
      verdict: z.enum(VERDICTS),
      title: text,
      section: text,
      detail: text,
      fix: text,
      evidence: z
        .array(z.looseObject({ request: z.unknown().optional(), response: z.unknown().optional() }))
        .optional(),
    }),
  ),
});

export type Report = z.output<typeof reportSchema>;

/** The checker's last report on one agent. A run goes on while another view is shown. */
export class CheckRun extends Model {
  report: Report | undefined;
  /** Set if the report was opened from a file. */
  fileName: string | undefined;
  error: unknown;
  running: AbortController | undefined;

  start(server: Server, { id, tenant }: AgentEntry, readOnly: boolean): Promise<void> {
    return this.#load((signal) => server.post(`${API}/check`, { agent: id, tenant, readOnly }, signal));
  }

  open(file: File): Promise<void> {
    return this.#load(async () => {
      if (file.size > MAX_REPORT_BYTES) throw new Error(`${file.name} is larger than the limit of 32 MiB`);
      return parseJson(await file.text());
    }, file.name);
  }

  async #load(source: (signal: AbortSignal) => Promise<unknown>, fileName?: string): Promise<void> {
    this.running = new AbortController();
    const { signal } = this.running;
    this.error = undefined;
    this.changed();
    try {
      const { data, error } = reportSchema.safeParse(await source(signal));
      if (error)
        throw new Error(
          `This is no JSON report of tasuki check: ${describeViolations(violationsOf(error).slice(0, 3))}`,
        );
      this.report = data;
      this.fileName = fileName;
    } catch (error) {
      if (!signal.aborted) this.error = error;
    }
    this.running = undefined;
    this.changed();
  }
}
