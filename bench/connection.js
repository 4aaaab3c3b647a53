import { connect } from 'node:net';
import { Client } from 'undici';
import { check } from './calls.js';

/** One kept-alive connection that counts its bytes. It uses undici's dispatch, which makes no streams. */
export class Connection {
  #sockets = [];
  #client;
  #headers;

  constructor({ origin, headers }) {
    this.#headers = { 'content-type': 'application/json', ...headers };
    this.#client = new Client(origin, {
      connect: ({ hostname, port }, done) => {
        const socket = connect({ host: hostname, port, noDelay: true }, () =>
          done(null, socket.off('error', done)),
        );
        this.#sockets.push(socket.once('error', done));
      },
    });
  }

  /** Resolves to the whole body, which must come with status 200. `onData` gets each piece as it arrives. */
  async post({ path, headers, body }, onData) {
    const pieces = [];
    let status;
    await new Promise((resolve, reject) =>
      this.#client.dispatch(
        { method: 'POST', path, headers: { ...this.#headers, ...headers }, body },
        {
          onRequestStart() {},
          onResponseStart(_, statusCode) {
            status = statusCode;
          },
          onResponseData(_, piece) {
            pieces.push(piece);
            onData?.(piece);
          },
          onResponseEnd: resolve,
          onResponseError: (_, error) => reject(error),
        },
      ),
    );
    const answer = Buffer.concat(pieces).toString();
    if (status !== 200) check(false, `status 200 and not ${status}`, answer);
    return answer;
  }

  /** HTTP's bytes with the headers, and without those of TCP. */
  bytes(direction) {
    return this.#sockets.reduce((sum, socket) => sum + socket[direction], 0);
  }

  close() {
    return this.#client.destroy();
  }
}
