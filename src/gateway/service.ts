/** Service files that have the system start the gateway at login, and again if it dies. */
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { HermesError } from '../base/errors.js';
import { writeAtomically } from '../base/files.js';
import { createHash } from '../base/hash.js';
import { shellWord } from '../base/text.js';
import { checkProfileExists, type Home } from '../config/home.js';
import { lastingNodePath } from './node-path.js';

export const SERVICE_MANAGERS = ['systemd', 'launchd'] as const;

export interface InstalledService {
  manager: (typeof SERVICE_MANAGERS)[number];
  file: string;
  /** What the user runs to turn it on. */
  commands: string[];
}

function unitText(command: readonly string[], env: Record<string, string>): string {
  const quoted = (word: string): string => `"${word.replace(/["\\]/g, '\\$&').replaceAll('%', '%%')}"`;
  const [program = '', ...args] = command;
  return `[Unit]
Description=hermes-worktrees gateway

[Service]
ExecStart=${[program, ...args.map((word) => word.replaceAll('$', '$$$$'))].map(quoted).join(' ')}
${Object.entries(env)
  .map(([name, value]) => `Environment=${quoted(`${name}=${value}`)}`)
  .join('\n')}
Restart=on-failure
RestartSec=10
# The gateway ends its own turns, and lets git finish what it has begun.
KillMode=mixed

[Install]
WantedBy=default.target
`;
}

function plistText(label: string, command: readonly string[], env: Record<string, string>): string {
  const string = (text: string): string =>
    `<string>${text.replace(/[&<>]/g, (one) => `&#${one.charCodeAt(0)};`)}</string>`;
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>${string(label)}
  <key>ProgramArguments</key><array>${command.map(string).join('')}</array>
  <key>EnvironmentVariables</key>
  <dict>${Object.entries(env)
    .map(([name, value]) => `<key>${name}</key>${string(value)}`)
    .join('')}</dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
</dict>
</plist>
`;
}

/** Writes the file, and turns nothing on. It holds the PATH and the home, and no key. */
export function installService(home: Home, cli: string, manager: InstalledService['manager']): InstalledService {
  checkProfileExists(home);
  const command = [lastingNodePath(), cli, 'gateway', 'run', '--profile', home.profile ?? 'default'];
  const env = { HERMES_HOME: home.root, PATH: process.env.PATH ?? '' };
  if ([...command, ...Object.values(env)].some((text) => /\p{Cc}/u.test(text))) {
    throw new HermesError(
      'failed',
      'A service file cannot hold the control character in PATH or in the path of the home.',
    );
  }
  const isUsualHome = home.root === path.join(os.homedir(), '.hermes');
  const suffixes = [!isUsualHome && createHash('sha1').update(home.root).digest('hex').slice(0, 8), home.profile];
  const name = ['hermes-worktrees', ...suffixes].filter(Boolean).join('-');
  const isSystemd = manager === 'systemd';
  const file = isSystemd
    ? path.join(process.env.XDG_CONFIG_HOME || path.join(os.homedir(), '.config'), 'systemd', 'user', `${name}.service`)
    : path.join(os.homedir(), 'Library', 'LaunchAgents', `${name}.plist`);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  writeAtomically(file, isSystemd ? unitText(command, env) : plistText(name, command, env));
  const commands = isSystemd
    ? ['systemctl --user daemon-reload', `systemctl --user enable --now ${name}`, 'loginctl enable-linger']
    : [`launchctl bootstrap gui/${os.userInfo().uid} ${shellWord(file)}`];
  return { manager, file, commands };
}
