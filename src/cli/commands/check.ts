import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, writeFileSync } from 'node:fs';
import * as z from 'zod';
import { chooseChecks } from '../../check/catalogue.ts';
import { asHtml } from '../../check/formats/html.ts';
import { asJunit } from '../../check/formats/junit.ts';
import { asText } from '../../check/formats/text.ts';
import type { CheckOptions } from '../../check/options.ts';
import { countVerdicts, type Report, summaryOf } from '../../check/report.ts';
import { runChecks } from '../../check/run-checks.ts';
import { messageOf } from '../../protocol/errors.ts';
import { readJsonFile } from '../../server/options/files.ts';
import { allowedHosts } from '../../support/allowed-hosts.ts';
import { requireHttpUrl } from '../../support/urls.ts';
import { connectOptions, credentialsFrom } from '../connect-options.ts';
import type { ConnectionFlags } from '../connection-flags.ts';
import { asUsage, EXIT } from '../exit.ts';
import { print, printJson, remark } from '../output.ts';

type CheckFlags = Omit<ConnectionFlags, 'output'> &
  Pick<CheckOptions, 'only' | 'readOnly' | 'prompt' | 'longPrompt' | 'askPrompt' | 'answer'> & {
    output: 'text' | 'json' | 'junit' | 'html';
    secondBearer?: string;
    secondApiKey?: string;
    secondBasic?: string;
    secondHeader?: string[];
    allowHost?: string[];
    webhookListen?: string;
    webhookUrl?: string;
    restartCommand?: string;
    beforeRestart?: string;
    afterRestart?: string;
    wait?: number;
    verbose?: boolean;
  };

const PERSISTENCE = 'tasks-survive-restart';
const RESTART_COMMAND_MS = 300_000;

const rememberedTasks = z.object({
  tasks: z.array(z.object({ via: z.string(), id: z.string(), state: z.string(), artifacts: z.string() })),
});

function readRememberedTasks(file: string) {
  const tasks = rememberedTasks.safeParse(readJsonFile(file, 'the remembered tasks')).data?.tasks;
  if (tasks) return tasks;
  throw new Error(`${file} was not written by --before-restart`);
}

function rememberedTasksWriter(file: string): CheckOptions['beforeRestart'] {
  try {
    appendFileSync(file, '');
  } catch (cause) {
    throw new Error(`--before-restart cannot write ${file}: ${messageOf(cause)}`, { cause });
  }
  return (tasks) => writeFileSync(file, `${JSON.stringify({ tasks }, null, 2)}\n`);
}

/** The command inherits no standard streams, because an agent that it leaves running would hold them open. */
async function runShell(command: string): Promise<void> {
  const child = spawn(command, { shell: true, stdio: 'ignore', timeout: RESTART_COMMAND_MS });
  const [code, signal] = await once(child, 'exit');
  if (code !== 0) throw new Error(`--restart-command ended with ${code ?? signal}`);
}

function webhookFrom({ webhookListen, webhookUrl }: CheckFlags): CheckOptions['webhook'] {
  if (!webhookListen && webhookUrl) throw new Error('--webhook-url needs --webhook-listen');
  if (!webhookListen) return undefined;
  const [, host, port] = /^\[?(.+?)\]?:(\d+)$/.exec(webhookListen) ?? [];
  if (!host || Number(port) > 65_535) throw new Error('--webhook-listen takes host:port');
  if (!webhookUrl && /^(0\.0\.0\.0|::)$/.test(host))
    throw new Error('A wildcard in --webhook-listen needs --webhook-url');
  return { host, port: Number(port), url: webhookUrl && requireHttpUrl(webhookUrl).href };
}

function secondCallerFrom(flags: CheckFlags): CheckOptions['secondCaller'] {
  const { secondBearer: bearer, secondApiKey: apiKey, secondBasic: basic, secondHeader: header } = flags;
  return bearer || apiKey || basic || header
    ? credentialsFrom({ bearer, apiKey, basic, header }, '--second-')
    : undefined;
}

async function optionsFrom(url: string, flags: CheckFlags): Promise<CheckOptions> {
  const { readOnly, prompt, longPrompt, askPrompt, answer, restartCommand, beforeRestart, afterRestart } =
    flags;
  const only = flags.only ?? (afterRestart ? [PERSISTENCE] : undefined);
  const isPersistenceChosen = chooseChecks(only).some(({ id }) => id === PERSISTENCE);
  if ((restartCommand || beforeRestart || afterRestart) && !isPersistenceChosen)
    throw new Error(`--only leaves out ${PERSISTENCE}, which is what a restart is for`);
  return {
    connect: await connectOptions({ ...flags, output: 'text' }, url),
    only,
    readOnly,
    prompt,
    longPrompt,
    askPrompt,
    answer,
    secondCaller: secondCallerFrom(flags),
    isAllowed: allowedHosts(flags.allowHost ?? []),
    webhook: webhookFrom(flags),
    restart: restartCommand ? () => runShell(restartCommand) : undefined,
    watchRestart: true,
    beforeRestart: beforeRestart ? rememberedTasksWriter(beforeRestart) : undefined,
    afterRestart: afterRestart ? readRememberedTasks(afterRestart) : undefined,
    waitMs: flags.wait && Math.ceil(flags.wait * 1000),
    // With --timeout, that is the only limit.
    budgetMs: flags.timeout && Number.POSITIVE_INFINITY,
  };
}

function showProgress(text: string): void {
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${text}`);
}

function show(report: Report, { output, verbose }: CheckFlags): void {
  const colour = process.stdout.isTTY && process.stdout.hasColors();
  if (output === 'text') process.stdout.write(asText(report, { verbose, colour }));
  else if (output === 'json') printJson(report);
  else print(output === 'html' ? asHtml(report) : asJunit(report));
  if (output !== 'text') remark(summaryOf(report));
  if (report.leftRunning) remark(`These tasks could not be canceled: ${report.leftRunning.join(', ')}`);
}

export async function checkCommand(url: string, flags: CheckFlags): Promise<void> {
  const options = await asUsage(() => optionsFrom(url, flags));
  // The first signal lets the run cancel its tasks. A second ends the process as usual.
  const interruption = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM'])
    process.once(name, () => interruption.abort(new Error('Interrupted')));
  const report = await runChecks(url, {
    ...options,
    signal: interruption.signal,
    onProgress: ({ id, done, total }) => showProgress(`${done + 1}/${total} ${id}`),
  }).finally(() => showProgress(''));
  show(report, flags);
  if (countVerdicts(report).fail > 0) process.exitCode = EXIT.failed;
}
