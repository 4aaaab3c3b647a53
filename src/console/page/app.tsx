import { useEffect, useState } from 'preact/hooks';
import { restoreSession, type SignInResult } from './session.ts';
import { SignIn } from './sign-in.tsx';
import { ErrorNotice } from './ui/notices.tsx';
import { Workspace } from './workspace.tsx';

export function App() {
  const [result, setResult] = useState<SignInResult>();
  const [error, setError] = useState<unknown>();
  useEffect(() => {
    const restore = () => restoreSession().then(setResult, setError);
    void restore();
    // A link that is pasted into an open tab changes only the fragment.
    addEventListener('hashchange', () => location.hash.startsWith('#key=') && restore());
  }, []);

  if (!result) return <ErrorNotice error={error} />;
  return 'signIn' in result ? (
    <SignIn methods={result.signIn} onSignedIn={setResult} />
  ) : (
    <Workspace {...result} />
  );
}
