import './no-eval.ts';
import { render } from 'preact';
import { App } from './app.tsx';

// A page in the back-forward cache still holds its credentials, and the user may sign out meanwhile. So it comes back
// empty, and starts again from what the tab has stored.
addEventListener('pagehide', ({ persisted }) => persisted && render(null, document.body));
addEventListener('pageshow', ({ persisted }) => persisted && location.reload());

render(<App />, document.body);
