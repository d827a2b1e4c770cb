/** An interactive agent reports `done` after each turn, so a lane that is not busy may still have its program running. */
import { liveness, parseIdentity } from '../process/identity.js';
import type { LaneRecord } from './record.js';

export async function hasLiveHost(record: LaneRecord | undefined): Promise<boolean> {
  const owner = record?.state === 'done' ? parseIdentity(record.owner ?? '') : undefined;
  return owner !== undefined && (await liveness(owner)) === 'alive';
}
