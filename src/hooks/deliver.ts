/** Gives one event to one hook. */

import { messageOf } from '../base/errors.js';
import { fetchOutbound } from '../base/http.js';
import { checkWebUrl, mapValues, withVariables } from '../config/entries.js';
import type { Home } from '../config/home.js';
import { childEnvironment } from '../process/environment.js';
import { redactor, secretsOf } from '../process/secrets.js';
import { describeEnd, runUnattended } from '../process/shell.js';
import type { Hook } from './definitions.js';
import { IN_HOOK } from './firing.js';

export interface Payload {
  event: string;
  text: string;
}

const DISCORD_CHARS = 2000;

/** Names and reasons stay text: they mention nobody, and are not read as markup. */
const BODIES = {
  json: (payload: Payload): object => payload,
  slack: ({ text }: Payload): object => ({
    text: text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;'),
    mrkdwn: false,
  }),
  discord: ({ text }: Payload): object => ({
    content: text
      .replace(/[\\*_~`|<>[\]#]/g, '\\$&')
      .slice(0, DISCORD_CHARS)
      .toWellFormed(),
    allowed_mentions: { parse: [] },
  }),
};

/** Throws how it failed. `variables` are those of the profile's `.env`. */
export async function deliver(
  hook: Hook,
  payload: Payload,
  home: Home,
  variables: Record<string, string>,
): Promise<void> {
  const fill = (text: string): string => withVariables(text, (name) => process.env[name] || variables[name]);
  if ('url' in hook) return post(hook, fill(hook.url), mapValues(hook.headers, fill), payload);
  const env = mapValues(hook.env, fill);
  let output = '';
  // Not in the tree, where it would count as a user and keep it from being removed.
  const result = await runUnattended(hook.command, {
    cwd: home.dir,
    env: { ...childEnvironment(), ...env, PWD: home.dir, [IN_HOOK]: payload.event },
    input: `${JSON.stringify(payload)}\n`,
    timeoutMs: hook.timeoutMs,
    onOutput(text) {
      output = (output + text).slice(-20_000);
    },
  });
  if (result.end === 'exited' && result.exitCode === 0) return;
  const last = redactor(secretsOf(env))(output).trim().split('\n').at(-1);
  throw new Error(`it ${describeEnd(result)}${last ? `: ${last}` : ''}`);
}

async function post(
  hook: Extract<Hook, { url: string }>,
  url: string,
  given: Record<string, string>,
  payload: Payload,
): Promise<void> {
  checkWebUrl(url);
  // The error of `fetch` for this would quote it.
  if (Object.values(given).some((value) => /[^\t -~]/.test(value)))
    throw new Error('a header holds a character that is not allowed');
  const headers = new Headers(given);
  headers.set('content-type', 'application/json');
  const signal = AbortSignal.timeout(hook.timeoutMs);
  const body = JSON.stringify(BODIES[hook.format](payload));
  const response = await fetchOutbound(url, { method: 'POST', headers, body, signal, redirect: 'manual' }).catch(
    (error: Error) => {
      throw new Error(signal.aborted ? 'it timed out' : messageOf(error.cause ?? error) || 'it could not connect');
    },
  );
  await response.body?.cancel();
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
}
