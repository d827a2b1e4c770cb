import { checkPort } from '../../base/listen.js';
import { count } from '../../base/text.js';
import { resolveHome } from '../../config/home.js';
import { loadSettings } from '../../config/settings.js';
import { serveDashboard } from '../../dashboard/server.js';
import { complain, print, say } from '../../print/output.js';
import { startDaemon } from '../../process/detached.js';
import { childEnvironment } from '../../process/environment.js';
import { openWorkspace, workspaceIfAny } from '../../worktree/workspace.js';
import type { CommonFlags } from '../flags.js';
import { watchInterrupts } from '../interrupt.js';
import { thisProgram } from '../this-program.js';

/** `wslview` reaches the browser of Windows. */
const openers = (): string[] =>
  [
    process.env.BROWSER || [],
    process.platform === 'darwin' ? 'open' : process.env.WSL_DISTRO_NAME ? ['wslview', 'xdg-open'] : 'xdg-open',
  ].flat();

async function openInBrowser(url: string): Promise<void> {
  for (const program of openers()) if ((await startDaemon(program, [url], childEnvironment())) !== undefined) return;
  say('No browser could be started, so open that address yourself.');
}

export async function ui(flags: CommonFlags & { port?: number; open: boolean }): Promise<void> {
  const { port, profile, acceptHooks, repo } = flags;
  checkPort(port ?? 0);
  const [{ cli }, home] = [thisProgram(), resolveHome(flags)];
  const settings = await loadSettings(home, (message) => complain('warning', message));
  const here = await (repo === undefined
    ? workspaceIfAny({ profile }, settings)
    : openWorkspace({ profile, repo }, settings));
  // To stand in a tree would keep that from being removed.
  process.env.HERMES_HOME = home.root;
  process.chdir('/');
  const left = await serveDashboard({
    ...{ port, cli, here: here?.repo.root, signal: watchInterrupts().signal },
    common: { profile: home.profile ?? 'default', acceptHooks },
    async onListening(url, oneTimeUrl) {
      // On one line, since whoever reads it cannot wait for the end.
      if (flags.json) print(JSON.stringify({ url }));
      else print(`The dashboard is at ${url}`, 'Whoever has that address can run commands as you. Ctrl+C closes it.');
      if (flags.open) await openInBrowser(oneTimeUrl());
    },
  });
  if (left > 0) say(`${count(left, 'action goes', 'actions go')} on in the background. See \`hermes status\`.`);
}
