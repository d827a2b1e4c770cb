/** Which image a container is made from. Only the main checkout's files count, since a tree's may be an agent's work. */
import path from 'node:path';
import stripJsonComments from 'strip-json-comments';
import { HermesError, messageOf } from '../../base/errors.js';
import { readSettingsFile } from '../../base/files.js';
import { printableLine } from '../../base/text.js';
import { mainFolder } from '../../git/repository.js';
import type { ShellPlace } from '../place.js';

const DEVCONTAINERS = ['.devcontainer/devcontainer.json', '.devcontainer.json'];

/** A name in a registry. It can be no option, and no file or folder of this machine. */
const REFERENCE = /^[a-z0-9][\w.-]*(:\d+)?(\/[a-z0-9][\w.-]*)*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?$/i;

function fromDevcontainer(checkout: string): string | undefined {
  for (const file of DEVCONTAINERS.map((name) => path.join(checkout, name))) {
    const text = readSettingsFile(file);
    if (text === undefined) continue;
    let image: unknown;
    try {
      image = (JSON.parse(stripJsonComments(text, { trailingCommas: true })) as { image?: unknown } | null)?.image;
    } catch (error) {
      throw new HermesError('config', `${file} cannot be read: ${printableLine(messageOf(error))}.`);
    }
    if (typeof image === 'string') return image.trim();
    throw new HermesError('config', `${file} names no image. Build one, and give its name as terminal.image.`);
  }
  return undefined;
}

/** `isUsers`: the user's own settings named it, so it may also be a file. */
export function imageOf({ settings, repo, repoSettings }: ShellPlace['workspace']): {
  image: string;
  isUsers: boolean;
} {
  const { image: users, backend } = settings.terminal;
  if (users && !repoSettings?.image) return { image: users, isUsers: true };
  const image = repoSettings?.image || (repo && fromDevcontainer(mainFolder(repo)));
  if (!image)
    throw new HermesError(
      'config',
      `terminal.backend is ${backend}, but neither terminal.image nor a devcontainer.json names an image.`,
    );
  if (!REFERENCE.test(image))
    throw new HermesError(
      'config',
      `The repository's image "${printableLine(image)}" is not the name of one in a registry.`,
    );
  return { image, isUsers: false };
}
