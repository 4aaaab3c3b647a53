import { connect, textOf } from 'tasuki/client';

const log = document.querySelector('[role=log]') as HTMLElement;
const form = document.querySelector('form') as HTMLFormElement;
const button = document.querySelector('button') as HTMLButtonElement;
const field = (name: string) => form.elements.namedItem(name) as HTMLInputElement;

/** An agent's words go in as text, never as HTML. */
function addLine(text: string): HTMLElement {
  return log.appendChild(Object.assign(document.createElement('p'), { textContent: text }));
}

/** The task that has asked a question, which the next message answers. */
let waitingTaskId: string | undefined;

async function send(text: string): Promise<void> {
  const agent = await connect(field('agent').value, { bearer: field('token').value });
  const events = agent.stream(text, { taskId: waitingTaskId });
  let artifactLine: HTMLElement | undefined;
  for await (const { statusUpdate, artifactUpdate } of events) {
    if (statusUpdate?.status.message) addLine(textOf(statusUpdate.status.message));
    if (!artifactUpdate) continue;
    if (!artifactUpdate.append) artifactLine = addLine('');
    for (const part of artifactUpdate.artifact.parts)
      artifactLine?.append(part.text ?? JSON.stringify(part.data));
  }
  waitingTaskId = events.task?.status.state === 'TASK_STATE_INPUT_REQUIRED' ? events.task.id : undefined;
}

form.addEventListener('submit', async (event) => {
  event.preventDefault();
  const text = field('message').value;
  field('message').value = '';
  addLine(`You: ${text}`);
  button.disabled = true;
  await send(text).catch((error: Error) => addLine(`Error: ${error.message}`));
  button.disabled = false;
});
