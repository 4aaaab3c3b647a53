import { useEffect, useState } from 'preact/hooks';
import type { SignInMethod } from '../api/types.ts';
import { Server } from './server.ts';
import { hasStoredCredentials, restoreSession, type SignInResult } from './session.ts';
import { SignIn } from './sign-in.tsx';
import { forgetTab } from './tab-memory.ts';
import { Button } from './ui/buttons.tsx';
import { ErrorNotice } from './ui/notices.tsx';
import { Viewer } from './viewer.ts';
import { Workspace } from './workspace.tsx';

/** The viewer outlasts a sign-in that expires, so that the same user finds everything as it was. */
let viewer: Viewer | undefined;

export function App() {
  const [shown, show] = useState<{ methods?: SignInMethod[]; error?: unknown; viewer?: Viewer }>({});
  const restore = () => restoreSession().then(take, (error) => show({ error }));

  function take(result: SignInResult) {
    if ('signIn' in result) return show({ methods: result.signIn });
    const { session, credentials } = result;
    if (viewer && viewer.session.owner !== session.owner) {
      forgetTab();
      return location.reload();
    }
    viewer ??= new Viewer(new Server({}, restore), session);
    viewer.renew(session, credentials);
    show({ viewer });
  }

  useEffect(() => {
    void restore();
    // A link that is pasted into an open tab changes only the fragment.
    addEventListener('hashchange', () => location.hash.startsWith('#key=') && restore());
  }, []);

  if (shown.viewer) return <Workspace viewer={shown.viewer} />;
  if (shown.methods)
    return <SignIn methods={shown.methods} hasExpired={hasStoredCredentials()} onSignedIn={take} />;
  return shown.error === undefined ? null : (
    <main class="sign-in panel stack">
      <ErrorNotice error={shown.error} />
      <Button onClick={restore}>Try again</Button>
    </main>
  );
}
