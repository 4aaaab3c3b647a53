import { useEffect, useRef, useState } from 'preact/hooks';
import { EventList } from '../content/events.tsx';
import { save } from '../content/files.ts';
import { useStickToEnd } from '../ui/hooks.ts';
import { useModel } from '../ui/model.ts';
import { Card } from './card.tsx';
import { Composer } from './composer.tsx';
import type { Conversation } from './conversation.ts';
import { Transcript } from './transcript.tsx';

export function Talk({ conversation }: { conversation: Conversation }) {
  useModel(conversation);
  const { agent, events } = conversation;
  const [text, setText] = useState(conversation.draft);
  const [skill, setSkill] = useState('');
  const input = useRef<HTMLTextAreaElement>(null);
  const eventBox = useStickToEnd<HTMLDivElement>();
  // The focus is not taken from a control, such as the list of agents.
  useEffect(() => {
    if (document.activeElement === document.body) input.current?.focus({ preventScroll: true });
  }, []);

  function write(draft: string) {
    conversation.draft = draft;
    setText(draft);
  }

  return (
    <div class="talk">
      <Card
        card={agent.card}
        onExample={(example, { id }) => {
          write(example);
          if (agent.card.skills.length > 1) setSkill(id);
          input.current?.focus();
        }}
      />
      <section class="chat" aria-label="Chat">
        <header class="bar">
          <h2>Conversation</h2>
          <button
            type="button"
            class="quiet"
            onClick={() => {
              conversation.reset();
              input.current?.focus();
            }}
          >
            New conversation
          </button>
        </header>
        <Transcript conversation={conversation} />
        <Composer
          conversation={conversation}
          input={input}
          text={text}
          onText={write}
          skill={skill}
          onSkill={setSkill}
        />
      </section>
      <aside class="raw" aria-label="Raw events">
        <header class="bar">
          <h2>Raw events</h2>
          <button
            type="button"
            class="quiet"
            disabled={events.length === 0}
            onClick={() =>
              save('events.jsonl', events.map(({ event }) => `${JSON.stringify(event)}\n`).join(''))
            }
          >
            Save
          </button>
        </header>
        <div class="scroll" ref={eventBox}>
          <EventList events={events} />
        </div>
      </aside>
    </div>
  );
}
