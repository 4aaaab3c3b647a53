import { useState } from 'preact/hooks';
import type { SignInMethod } from '../api/types.ts';
import { credentialsFor, type SignInResult, signIn } from './session.ts';
import { Brand } from './ui/brand.tsx';
import { focus } from './ui/hooks.ts';
import { ErrorNotice } from './ui/notices.tsx';

const LABELS = { bearer: 'Bearer token', apiKey: 'API key', basic: 'Password', link: 'Key' };

interface Props {
  methods: SignInMethod[];
  /** The server has refused credentials that it took before. */
  hasExpired: boolean;
  onSignedIn(result: SignInResult): void;
}

function SecretForm({ methods, onSignedIn }: Props) {
  const [chosen, choose] = useState(0);
  const [error, setError] = useState<unknown>();
  const method = methods[chosen] as SignInMethod;

  async function submit(form: FormData) {
    const result = await signIn(credentialsFor(method, String(form.get('secret')), String(form.get('user'))));
    if ('signIn' in result) throw new Error('The server did not accept these credentials');
    onSignedIn(result);
  }

  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        submit(new FormData(event.currentTarget)).catch(setError);
      }}
    >
      {methods.length > 1 && (
        <label>
          Method
          <select onChange={(event) => choose(event.currentTarget.selectedIndex)}>
            {methods.map((one) => (
              <option key={JSON.stringify(one)}>
                {one.kind === 'apiKey' ? `API key in ${one.header}` : LABELS[one.kind]}
              </option>
            ))}
          </select>
        </label>
      )}
      {method.kind === 'basic' && (
        <label>
          User name
          <input name="user" autocomplete="username" required />
        </label>
      )}
      <label>
        {LABELS[method.kind]}
        <input name="secret" type="password" autocomplete="off" required ref={focus} />
      </label>
      <ErrorNotice error={error} />
      <button type="submit" class="primary">
        Sign in
      </button>
      <p class="muted">
        It is kept until this tab closes. If the server generated its token, <code>tasuki serve</code> says
        where that is.
      </p>
    </form>
  );
}

export function SignIn(props: Props) {
  const [first] = props.methods;
  return (
    <main class="sign-in panel stack">
      <h1>
        <Brand />
      </h1>
      {props.hasExpired && (
        <p class="notice wait" role="status">
          Your sign-in has expired. Sign in again, and your conversation and draft will be as you left them.
        </p>
      )}
      {first?.kind === 'link' && (
        <p>
          Open the link that <code>tasuki console</code> printed.
        </p>
      )}
      {!first && (
        <p>This server takes only credentials that cannot be typed here, such as a client certificate.</p>
      )}
      {first && first.kind !== 'link' && <SecretForm {...props} />}
    </main>
  );
}
