/** `hermes gateway setup`: walks through one chat platform. Nothing is saved until its credentials have been accepted. */
import { randomBytes } from 'node:crypto';
import { HermesError } from '../../base/errors.js';
import { saveSettingsFile, withVariable } from '../../config/edit.js';
import { envFile, loadEnvFile } from '../../config/env-file.js';
import { checkProfileExists, resolveHome } from '../../config/home.js';
import { CREDENTIALS, loadPlatforms, PLATFORMS, type Platform, variableOf } from '../../config/platforms.js';
import { ensureGateway } from '../../gateway/control.js';
import { complain, print, printJson, say } from '../../print/output.js';
import { identifyBot } from '../../setup/platform-checks.js';
import { askLine, canAsk } from '../ask.js';
import type { CommonFlags } from '../flags.js';
import { thisProgram } from '../this-program.js';
import { platformNamed } from './pairing.js';

const SLACK_MANIFEST = {
  display_information: { name: 'Hermes' },
  features: {
    bot_user: { display_name: 'hermes' },
    app_home: { messages_tab_enabled: true, messages_tab_read_only_enabled: false },
    slash_commands: [{ command: '/hermes', description: 'Run a command', usage_hint: 'lanes' }],
  },
  oauth_config: {
    scopes: {
      bot: ['app_mentions:read', 'chat:write', 'commands', 'files:read', 'files:write', 'im:history', 'im:write'],
    },
  },
  settings: {
    socket_mode_enabled: true,
    interactivity: { is_enabled: true },
    event_subscriptions: { bot_events: ['app_mention', 'message.im'] },
  },
};

const STEPS: Record<Platform, string[]> = {
  telegram: ['In Telegram, send /newbot to @BotFather. It answers with a token.'],
  slack: [
    '1. At https://api.slack.com/apps, create an app from this manifest:',
    JSON.stringify(SLACK_MANIFEST),
    '2. Install it in your workspace. That gives the bot token, which starts with xoxb-.',
    '3. Under Basic Information, make an app-level token with connections:write. It starts with xapp-.',
  ],
  discord: [
    '1. At https://discord.com/developers/applications, create an application. Under Bot, reset its token.',
    '2. Under OAuth2, make a URL with the scope bot and the permissions View Channels, Send Messages, Send Messages in',
    '   Threads, Attach Files and Read Message History. Open it to add the bot to your server.',
  ],
  webhook: [
    'Your bridge posts messages to the gateway, and takes replies at a URL of its own. docs/chats.md has the format.',
  ],
};

async function ask(question: string, secret = false): Promise<string> {
  const answer = await askLine(question, { secret });
  if (answer === undefined) throw new HermesError('usage', 'Nothing was saved.');
  return answer.trim();
}

export async function setUpPlatform(name: string | undefined, flags: CommonFlags): Promise<void> {
  const home = resolveHome(flags);
  checkProfileExists(home);
  const given = name === undefined ? undefined : platformNamed(name);
  if (!canAsk())
    throw new HermesError('usage', '`hermes gateway setup` asks questions, so it needs a terminal.', {
      hint: `Or put ${CREDENTIALS[given ?? 'telegram'].map((suffix) => variableOf(given ?? 'telegram', suffix)).join(' and ')} in ${envFile(home)}.`,
    });
  const platform = given ?? platformNamed(await ask(`Which platform (${PLATFORMS.join(', ')})? `));
  const variables = { ...(await loadEnvFile(home)), ...process.env };
  const present = (suffix: string): string => variables[variableOf(platform, suffix)]?.trim() ?? '';
  for (const line of STEPS[platform]) say(line);

  const values: Record<string, string> = {};
  for (const suffix of CREDENTIALS[platform]) {
    const made = suffix === 'SECRET' ? `whsec_${randomBytes(32).toString('base64')}` : '';
    const otherwise = present(suffix) ? ' (Enter keeps the present one)' : made && ' (Enter makes one)';
    values[suffix] =
      (await ask(`${variableOf(platform, suffix)}${otherwise}: `, suffix !== 'REPLY_URL')) || present(suffix) || made;
    if (!values[suffix])
      throw new HermesError('usage', `${variableOf(platform, suffix)} is needed. Nothing was saved.`);
  }
  const others = ['API_URL', 'HOST', 'PORT'].filter(present).map((suffix) => [suffix, present(suffix)]);
  const bot = await identifyBot({ platform, missing: [], connection: { ...Object.fromEntries(others), ...values } });
  say(`That is ${bot}. Whoever you let in can run commands as you.`);
  const users = await ask(
    `The ids of the users to let in (Enter ${present('ALLOWED_USERS') ? 'keeps the present ones' : 'to pair instead'}): `,
  );
  if (users) values.ALLOWED_USERS = users.split(/[\s,]+/).join(',');
  if (present('ENABLED')) values.ENABLED = 'true';

  const file = envFile(home);
  for (const [suffix, value] of Object.entries(values)) {
    const variable = variableOf(platform, suffix);
    saveSettingsFile(file, withVariable(file, variable, value), 0o600);
    if (process.env[variable] && process.env[variable] !== value)
      complain('warning', `${variable} is also set in your shell, which wins when you start the gateway from there.`);
  }
  const { client } = await ensureGateway(home, thisProgram());
  await client.request('wake', {}).finally(() => client.close());
  if (flags.json) return printJson({ platform, bot, env_file: file });
  const isOpen = (await loadPlatforms(home)).find((one) => one.platform === platform)?.allowedUsers.length;
  print(
    `Saved in ${file}. The gateway is running, and \`hermes gateway status\` shows the connection.`,
    `Now write to ${bot}.${isOpen ? '' : ' It answers with a code, for `hermes pairing approve`.'} Then send /repo and /sethome.`,
  );
}
