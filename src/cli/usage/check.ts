import { type Command, Option } from 'commander';
import { agentCommand, collect, seconds, secret } from '../connection-flags.ts';

const ids = (text: string, earlier: string[] = []) => [...earlier, ...text.split(',').map((id) => id.trim())];

export function addCheckCommand(program: Command): void {
  agentCommand(
    program,
    'check',
    'check an agent against its card and the specification; exits with 1 if a check fails',
    ['text', 'json', 'junit', 'html'],
  )
    .option('--only <ids>', 'the checks to run, with commas between them; * stands for any text', ids)
    .option('--read-only', 'send nothing that could start or change a task')
    .option('--prompt <text>', 'a message that the agent finishes quickly (default: a greeting)')
    .option('--long-prompt <text>', 'a message that keeps it working for some seconds')
    .option('--ask-prompt <text>', 'a message that makes it ask a question')
    .option('--answer <text>', 'the answer to that question')
    .addOption(
      secret('--second-bearer <token>', "another caller's token, to test isolation", 'TASUKI_SECOND_BEARER'),
    )
    .addOption(secret('--second-api-key <key>', "that caller's API key", 'TASUKI_SECOND_API_KEY'))
    .addOption(
      secret('--second-basic <user:password>', "that caller's HTTP Basic credentials", 'TASUKI_SECOND_BASIC'),
    )
    .option('--second-header <name:value>', 'a header that it sends; may be repeated', collect)
    .option(
      '--allow-host <host>',
      'another host that may be contacted, such as *.example.com; may be repeated',
      collect,
    )
    .option(
      '--webhook-listen <host:port>',
      'where the webhook receiver listens (default: a free loopback port)',
    )
    .option('--webhook-url <url>', 'the address under which the agent reaches that receiver')
    .addOption(
      new Option(
        '--restart-command <command>',
        'a shell command that restarts the agent, to test persistence',
      ).conflicts(['readOnly', 'beforeRestart', 'afterRestart']),
    )
    .addOption(
      new Option(
        '--before-restart <file>',
        'remember tasks in this file, for a restart that you do',
      ).conflicts(['readOnly', 'afterRestart']),
    )
    .option('--after-restart <file>', 'look for the remembered tasks, and by default check nothing else')
    .option('--wait <time>', 'the longest wait for a task or a restart (default: 30s)', seconds)
    .option('--verbose', 'in text, also show what passed and the evidence of what did not')
    .action(async (url, flags) => (await import('../commands/check.ts')).checkCommand(url, flags));
}
