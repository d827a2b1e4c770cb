import { decodeText } from '../base/files.js';
import { parseRepoSettings, REPO_SETTINGS, type RepoSettings } from '../config/settings.js';
import { lookUp } from '../git/objects.js';
import type { Repository } from '../git/repository.js';

/** The repository's settings as a commit has them, if it has any. `label` names it in an error. */
export async function repoSettingsAt(
  repo: Repository,
  commit: string,
  label: string,
): Promise<RepoSettings | undefined> {
  const [oid] = await lookUp(repo.git, [`${commit}:${REPO_SETTINGS}`]);
  if (!oid) return undefined;
  const chunks: Buffer[] = [];
  for await (const chunk of repo.git.stream(['cat-file', 'blob', oid])) chunks.push(chunk);
  return parseRepoSettings(
    `${label}:${REPO_SETTINGS}`,
    decodeText(Buffer.concat(chunks)).replace(/\r\n?/g, '\n'),
    () => {},
  );
}
