/** Hands events to the hooks that want them, less any secret, and reports the hooks that fail. */

import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../base/errors.js';
import { lstatIfAny } from '../base/files.js';
import { MB, printableLine } from '../base/text.js';
import { loadEnvFile } from '../config/env-file.js';
import { type Home, privateFolder } from '../config/home.js';
import { redactAll, redactor } from '../process/secrets.js';
import { readHooks } from './definitions.js';
import { deliver } from './deliver.js';
import { secretsOfProfile } from './entry-secrets.js';
import { type HookEvent, type HookEvents, SUMMARIES } from './events.js';
import type { Firing } from './firing.js';

/** A hook gets its events in order. One that hangs must not hold up the rest, and with them our exit, for long. */
const PATIENCE_MS = 2000;
const latest = new Map<string, Promise<unknown>>();
const told = new WeakMap<Firing['settings'], Set<string>>();

/** A sweep in the background has nobody to warn. */
function log(home: Home, message: string): void {
  try {
    const file = path.join(privateFolder(home.dir, 'logs'), 'hooks.log');
    if ((lstatIfAny(file)?.size ?? 0) > MB) fs.renameSync(file, `${file}.1`);
    fs.appendFileSync(file, `${new Date().toISOString()} ${printableLine(message)}\n`, { mode: 0o600 });
  } catch {
    // The warning has to do.
  }
}

export async function dispatch<E extends HookEvent>(
  from: Firing,
  event: E,
  data: HookEvents[E],
  at: string,
): Promise<void> {
  const { home, settings } = from;
  const said = told.get(settings) ?? new Set();
  told.set(settings, said);
  const warn = (message: string): void => {
    if (said.has(message)) return;
    said.add(message);
    log(home, message);
    from.tell('warning', message);
  };
  const name = 'command' in data ? `command:${data.command}` : event;
  const hooks = readHooks(home, settings, warn).filter(({ events }) => events.includes(event) || events.includes(name));
  const deliveries = hooks.map((hook) => {
    const key = `${home.dir}\0${hook.name}`;
    const delivery = Promise.race([latest.get(key), sleep(PATIENCE_MS, undefined, { ref: false })]).then(async () => {
      const variables = await loadEnvFile(home);
      const redact = redactor(secretsOfProfile(settings, variables, process.env));
      const payload = redactAll(
        { event: name, at, profile: home.profile, text: SUMMARIES[event](data), ...data },
        redact,
      );
      await deliver(hook, payload, home, variables).catch((error: unknown) =>
        warn(`The hook ${hook.name} failed: ${redact(messageOf(error)).slice(0, 300)}`),
      );
    });
    latest.set(
      key,
      delivery.catch(() => {}),
    );
    return delivery;
  });
  await Promise.all(deliveries);
}
