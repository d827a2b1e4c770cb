/** What became of one lane in a landing. */
import type { CheckResult } from './record.js';

export interface Landing {
  name: string;
  /** In a dry run, `landed` means that it would. */
  status: 'landed' | 'already-landed' | 'conflict' | 'check-failed' | 'blocked' | 'cancelled';
  reason: string;
  /** Trunk's commit once it had landed. */
  commit: string | null;
  /** Those that conflict. */
  files: string[];
  check: CheckResult | null;
  /** The lanes of this landing that it is known to clash with. */
  clashes_with: string[];
  /** Its check failed, and then passed on the same files. */
  flaky: boolean;
  /** Its agent had it back. */
  fixed: boolean;
  /** Its tree was reclaimed. */
  removed: boolean;
}

export const hasLanded = ({ status }: Pick<Landing, 'status'>): boolean =>
  status === 'landed' || status === 'already-landed';

export type Verdict = Partial<Landing> & Pick<Landing, 'status' | 'reason'>;

export const landingOf = (name: string, verdict: Verdict): Landing => ({
  ...{ name, commit: null, files: [], check: null, clashes_with: [], flaky: false, fixed: false, removed: false },
  ...verdict,
});

/** How the reason begins of a lane whose agent has left a merge unfinished. */
export const UNRESOLVED = 'conflicts are unresolved';
