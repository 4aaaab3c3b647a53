import { loadRules } from '../../auth/rules/load.ts';
import type { ReachableSkills, Rules } from '../../auth/rules/rules.ts';
import { isOperation } from '../../protocol/read-request.ts';
import type { Caller } from '../../protocol/service.ts';
import { factsOf, possibleSkills, reachableSkills } from '../../server/access/rule-inputs.ts';
import { loadAgent } from '../../server/agents/load-agent.ts';
import { resolveAgents, type ServedAgent } from '../../server/agents/served-agents.ts';
import { readConfigFile } from '../../server/options/config-file.ts';
import { readOptions, type Settings, serveSchema } from '../../server/options/options.ts';
import { createLogger } from '../../server/telemetry/logger.ts';
import { asUsage, EXIT } from '../exit.ts';
import { objectIn } from '../message-parts.ts';
import { print, printJson } from '../output.ts';
import { MODULES } from '../run-server.ts';

interface RulesFlags {
  config: string;
  caller: string;
  scheme?: string;
  issuer?: string;
  scope?: string[];
  claims?: string;
  agent?: string;
  method: string;
  skill?: string;
  tenant?: string;
  a2aVersion: string;
  metadata?: string;
  output: 'text' | 'json';
}

function callerFrom({ caller: id, ...flags }: RulesFlags, { auth }: Settings): Caller {
  const lists = auth === 'none' ? {} : { token: auth?.tokens, apiKey: auth?.apiKeys, basic: auth?.basic };
  const [scheme = 'jwt', list] =
    Object.entries(lists).find(([name, one]) => one?.[id] && name === (flags.scheme ?? name)) ?? [];
  const listed: { secret: string; scopes?: string[] } | undefined = list?.[id];
  return {
    id,
    scheme: flags.scheme ?? scheme,
    issuer: flags.issuer,
    scopes: flags.scope ?? listed?.scopes ?? [],
    claims: objectIn(flags.claims, '--claims') ?? {},
  };
}

async function skillsOf(served: ServedAgent, rules: Rules): Promise<string[]> {
  if ('agent' in served) return possibleSkills(rules, { profile: served.agent, upstream: undefined });
  const upstream = new served.gateway.Upstream(served.name, served.upstream, createLogger('silent'));
  await upstream.ready().finally(() => upstream.close());
  return possibleSkills(rules, { profile: upstream.profile, upstream });
}

async function readCall(file: string | undefined, flags: RulesFlags) {
  const { method, skill, tenant, a2aVersion: version } = flags;
  const settings = readOptions(serveSchema, readConfigFile(flags.config));
  const rules = await loadRules(settings.rules);
  if (!rules) throw new Error(`${flags.config} has no rules, so every authenticated caller is allowed`);
  if (!isOperation(method))
    throw new Error('--method takes a name of A2A 1.0, such as SendMessage or GetTask');
  const root = file === undefined ? undefined : await loadAgent(file, MODULES);
  const agents = root || settings.agents ? await resolveAgents(root, settings.agents, MODULES) : [];
  const name = flags.agent ?? (agents.length === 1 ? agents[0]?.name : undefined);
  if (name === undefined) throw new Error('Name the agent with --agent');

  const isSend = method === 'SendMessage' || method === 'SendStreamingMessage';
  const metadata = {
    ...objectIn(flags.metadata, '--metadata'),
    ...(skill !== undefined && { skillId: skill }),
  };
  const message = isSend ? { metadata } : undefined;
  const served = agents.find((one) => one.name === name);
  if (rules.mentionSkill && !served && skill === undefined)
    throw new Error(`The skills of ${name} are not known here, so name one with --skill`);
  const all =
    rules.mentionSkill && served
      ? await skillsOf(served, rules).catch((error) => (skill ? [skill] : Promise.reject(error)))
      : [];
  const facts = factsOf(name, { caller: callerFrom(flags, settings), tenant, version }, method, message);
  return { rules, facts, skills: reachableSkills(all, { message }, skill) };
}

function trials(rules: Rules, facts: ReturnType<typeof factsOf>, { ids }: ReachableSkills) {
  return (rules.mentionSkill ? ids : ['']).map((skill) => ({
    skill,
    rules: rules.list.map(({ effect, text, test }) => {
      const result = test({ ...facts, skill });
      return {
        effect,
        text,
        result: result instanceof Error ? `error: ${result.message}` : result ? 'matches' : 'no match',
      };
    }),
  }));
}

export async function rulesTestCommand(file: string | undefined, flags: RulesFlags): Promise<void> {
  const { rules, facts, skills } = await asUsage(() => readCall(file, flags));
  const verdict = rules.judge(facts, skills);
  const tried = trials(rules, facts, skills);
  if (!verdict.allowed) process.exitCode = EXIT.failed;
  if (flags.output === 'json') return printJson({ ...verdict, facts, trials: tried });

  if (tried.length > 1)
    print(
      `The call could reach any of these skills, and must be allowed for ${skills.needs === 'every' ? 'each' : 'one'}.\n`,
    );
  for (const trial of tried) {
    if (trial.skill) print(`With the skill ${trial.skill}:\n`);
    for (const [index, { effect, text, result }] of trial.rules.entries())
      print(`  rules[${index}] ${effect}: ${text}  → ${result}\n`);
  }
  const why =
    verdict.rule === undefined
      ? ': no rule allows it'
      : ` by rules[${verdict.rule}]${verdict.failed ? ', which could not be evaluated' : ''}`;
  print(`${verdict.allowed ? 'Allowed' : 'Denied'}${why}\n`);
}
