import path from 'node:path';
import { takeSlot, type Waiting } from '../process/slots.js';
import type { Workspace } from './workspace.js';

/** Waits until the machine has room for one more check or install. All profiles and repositories share the count. */
export function roomFor(
  kind: 'checks' | 'installs',
  { home, settings }: Workspace,
  waiting: Waiting,
): Promise<() => void> {
  return takeSlot(path.join(home.root, 'run', 'slots', kind), settings.limits[kind], waiting);
}
