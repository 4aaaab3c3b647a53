import { openReadOnly } from '../../store/open-store.ts';
import { timeOf } from '../../support/duration.ts';
import { asUsage } from '../exit.ts';
import { printJson, printTable } from '../output.ts';
import { type StoreFlags, settingsOf } from './store.ts';

interface UsageFlags extends StoreFlags {
  caller?: string;
  agent?: string;
  since?: string;
  until?: string;
  output: 'text' | 'json';
}

export async function usageCommand({ caller, agent, ...flags }: UsageFlags): Promise<void> {
  const [since, until] = await asUsage(() => [
    timeOf(flags.since, '--since'),
    timeOf(flags.until, '--until'),
  ]);
  const store = await asUsage(async () => openReadOnly((await settingsOf(flags)).store));
  const totals = await store
    .usageTotals({ callerId: caller, agent, since, until })
    .finally(() => store.close());
  if (flags.output === 'json') return printJson(totals);
  printTable(
    ['CALLER', 'SCHEME', 'TENANT', 'AGENT', 'MODEL', 'CALLS', 'INPUT', 'OUTPUT'],
    totals.map((one) =>
      [
        one.caller,
        one.scheme,
        one.tenant,
        one.agent,
        one.model,
        one.calls,
        one.inputTokens,
        one.outputTokens,
      ].map((cell) => String(cell ?? '')),
    ),
  );
}
