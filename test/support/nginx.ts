import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, tempFolder } from './folders.ts';
import { NGINX_FOLDER } from './optional-tools.ts';
import { launch } from './processes.ts';

/** Runs the configuration in the docs, with other ports. With `tls`, it serves HTTPS. */
export function startNginx(ports, tls) {
  const [, documented] = /```nginx\n(.*?)```/s.exec(readFileSync(join(ROOT, 'docs/deployment.md'), 'utf8'));
  const secure = tls ? ` ssl; ssl_certificate ${tls.certFile}; ssl_certificate_key ${tls.keyFile}` : '';
  const site = documented
    .replace(/(?<=127\.0\.0\.1:)\d+/g, (port) => ports[port])
    .replace(/listen [^;]+/, (listen) => listen + secure);
  const folders = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (name) => `${name}_temp_path ${name};`,
  );
  const user = process.getuid() === 0 ? 'user root;' : '';
  const folder = tempFolder({
    'nginx.conf': `${user} daemon off; master_process off; pid pid; events {}
      http { access_log access.log; ${folders.join(' ')} ${site} }`,
  });
  launch(join(NGINX_FOLDER, 'nginx'), ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr']);
  const statuses = () => readFileSync(join(folder, 'access.log'), 'utf8').match(/(?<=HTTP\/1\.1" )\d+/g);
  return { statuses };
}
