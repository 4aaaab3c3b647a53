import { useEffect, useState } from 'preact/hooks';
import { type Entry, resume } from './session.ts';
import { SignIn } from './sign-in.tsx';
import { Problem } from './ui/notices.tsx';
import { Workspace } from './workspace.tsx';

export function App() {
  const [entry, setEntry] = useState<Entry>();
  const [error, setError] = useState<unknown>();
  useEffect(() => {
    const look = () => resume().then(setEntry, setError);
    void look();
    // A link that is pasted into an open tab changes only the fragment.
    addEventListener('hashchange', () => location.hash.startsWith('#key=') && look());
  }, []);

  if (!entry) return <Problem error={error} />;
  return 'signIn' in entry ? (
    <SignIn methods={entry.signIn} onEntered={setEntry} />
  ) : (
    <Workspace {...entry} />
  );
}
