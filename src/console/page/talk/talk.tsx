import { useEffect, useRef, useState } from 'preact/hooks';
import { EventList } from '../content/events.tsx';
import { save } from '../content/files.ts';
import { QuietButton } from '../ui/buttons.tsx';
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
      <section class="chat column" aria-label="Chat">
        <header class="bar row">
          <h2>Conversation</h2>
          <QuietButton
            onClick={() => {
              conversation.reset();
              input.current?.focus();
            }}
          >
            New conversation
          </QuietButton>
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
      <aside class="raw column" aria-label="Raw events">
        <header class="bar row">
          <h2>Raw events</h2>
          <QuietButton
            disabled={events.length === 0}
            onClick={() =>
              save('events.jsonl', events.map(({ event }) => `${JSON.stringify(event)}\n`).join(''))
            }
          >
            Save
          </QuietButton>
        </header>
        <div class="scroll" ref={eventBox}>
          <EventList events={events} />
        </div>
      </aside>
    </div>
  );
}
