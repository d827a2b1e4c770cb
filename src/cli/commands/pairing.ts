import { HermesError } from '../../base/errors.js';
import { duration } from '../../base/text.js';
import { resolveHome } from '../../config/home.js';
import { isPlatform, loadPlatforms, PLATFORMS, type Platform, variableOf } from '../../config/platforms.js';
import { complain, print, printJson, printLines } from '../../print/output.js';
import { renderTable } from '../../print/table.js';
import { plain, post } from '../../session/outbox.js';
import { allPairings, approveCode, type Pairing, revokePairing } from '../../session/pairings.js';
import { withStore } from '../../session/with-store.js';
import type { CommonFlags } from '../flags.js';

export function platformNamed(name: string): Platform {
  const platform = name.toLowerCase();
  if (isPlatform(platform)) return platform;
  throw new HermesError('usage', `"${name}" is none of ${PLATFORMS.join(', ')}.`);
}

const describe = ({ platform, user_id, user_name, code, asked_at, approved_at }: Pairing): object => ({
  ...{ platform, user_id, user_name, code, asked_at: new Date(asked_at).toISOString() },
  approved_at: approved_at === null ? null : new Date(approved_at).toISOString(),
});

export async function list(flags: CommonFlags): Promise<void> {
  const pairings = await withStore(flags, allPairings);
  if (flags.json) return printJson({ pairings: pairings.map(describe) });
  if (pairings.length === 0) return print('Nobody is paired or waiting. A direct message to the bot gets a code.');
  const rows = pairings.map(({ platform, user_id, user_name, code, asked_at, approved_at }) => [
    ...[platform, user_id, code ?? 'approved'],
    ...[duration(Date.now() - (approved_at ?? asked_at)), user_name],
  ]);
  printLines(
    await renderTable(
      ['PLATFORM', 'USER', 'CODE', 'AGO', 'NAME'].map((title) => ({ title })),
      rows,
    ),
  );
}

/** The platform may come before the code. */
export async function approve([first = '', second, third]: string[], flags: CommonFlags): Promise<void> {
  if (third !== undefined) throw new HermesError('usage', 'Give one code.');
  const platform = second === undefined ? undefined : platformNamed(first);
  const pairing = await withStore(flags, (store) =>
    store.atomically(() => {
      const approved = approveCode(store, second ?? first, platform);
      const text =
        'You are let in. What you wrote before was not kept. /repo chooses a repository, and /help tells the rest.';
      post(store, approved, { spans: [plain(text)] }, (same) => same);
      return approved;
    }),
  );
  if (flags.json) printJson(describe(pairing));
  else
    print(`Approved ${pairing.user_name} (${pairing.platform} ${pairing.user_id}), who can now run commands as you.`);
}

export async function revoke(name: string, user: string, flags: CommonFlags): Promise<void> {
  const platform = platformNamed(name);
  const pairing = await withStore(flags, (store) => revokePairing(store, platform, user));
  const settings = (await loadPlatforms(resolveHome(flags))).find((one) => one.platform === platform);
  if (settings?.allowsAll)
    complain('warning', `Everyone is still allowed on ${platform}, by an ALLOW_ALL_USERS variable.`);
  else if (settings?.allowedUsers.includes(user))
    complain('warning', `${user} is still allowed, by ${variableOf(platform, 'ALLOWED_USERS')}.`);
  if (!pairing)
    throw new HermesError('not-found', `${user} is not paired on ${platform}.`, { hint: 'See `hermes pairing list`.' });
  if (flags.json) printJson(describe(pairing));
  else print(`Revoked ${pairing.user_name} (${platform} ${user}).`);
}
