import type { ModelOptions } from '../../agent/model-config.js';
import { parseToolsets } from '../../agent/toolsets.js';
import { loadModel } from '../../api/run.js';
import { checkPort } from '../../base/listen.js';
import { resolveHome } from '../../config/home.js';
import { openRepository } from '../../git/repository.js';
import { complain, print, printJson, say } from '../../print/output.js';
import { serveApi } from '../../server/api-server.js';
import { loadApiToken } from '../../server/api-token.js';
import type { Notice } from '../../worktree/workspace.js';
import type { CommonFlags } from '../flags.js';
import { watchInterrupts } from '../interrupt.js';

interface ServeFlags extends CommonFlags, ModelOptions {
  port?: number;
  host?: string;
  maxTurns?: number;
  toolsets?: string;
  yolo?: boolean;
}

export async function serve(flags: ServeFlags): Promise<void> {
  const { port = 8642, host = '127.0.0.1' } = flags;
  checkPort(port);
  const toolsets = flags.toolsets === undefined ? undefined : parseToolsets(flags.toolsets);
  await Promise.all([loadModel(flags), flags.repo && openRepository(flags.repo)]);
  const { token, source } = await loadApiToken(resolveHome(flags));
  if (!/^(127\.[\d.]+|::1|localhost)$/.test(host)) {
    complain(
      'warning',
      `${host} may be reached from other machines, without TLS. Whoever sees the token can run commands as you.`,
    );
  }
  const onNotice = ({ level, message }: Notice): void => (level === 'warning' ? complain(level, message) : undefined);
  await serveApi({
    ...{ host, port, token, agent: { ...flags, toolsets, onNotice }, signal: watchInterrupts().signal, onRequest: say },
    onListening(url) {
      if (flags.json) printJson({ url, token_source: source });
      else print(`Serving ${url}. The bearer token is in ${source}.`);
    },
  });
}
