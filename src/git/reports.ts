import type { SimpleGit } from 'simple-git';
import type { Repository } from './repository.js';

const PLAIN = ['log.showSignature=false', 'color.ui=false', 'core.quotePath=false'];

/** For logs and diff summaries that people read. It can take a failure for success, so no safety check may use it. */
export async function reportingGit(repo: Repository): Promise<SimpleGit> {
  const { simpleGit } = await import('simple-git');
  const allowConfig = PLAIN.map((setting) => setting.slice(0, setting.indexOf('=')));
  return simpleGit({ baseDir: repo.root, config: PLAIN, allowConfig });
}
