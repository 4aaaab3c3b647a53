/** Other systems keep callback URLs for as long as their tasks wait, so this form must stay. */
export const CALLBACKS_PATH = '/callbacks';

/** The name is in base64, so that a proxy which normalizes paths cannot change it. */
export function callbackUrlOf(
  serverUrl: string | undefined,
  taskId: string,
  name: string,
  secret: string,
): string {
  if (serverUrl === undefined)
    throw new Error(
      'task.callbackUrl needs the option publicUrl, since this server does not know the address that others reach it at',
    );
  return `${serverUrl}${CALLBACKS_PATH}/${taskId}/${Buffer.from(name).toString('base64url')}/${secret}`;
}

export function parseCallbackPath(pathname: string) {
  const [taskId = '', name = '', secret = ''] = pathname.split('/').slice(-3);
  return { taskId, name: Buffer.from(name, 'base64url').toString(), secret };
}
