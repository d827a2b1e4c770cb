import type { Hash } from 'node:crypto';

/** Loads OpenSSL on first use: that takes a third as long as Node does to start, and a listing seldom needs it. */
export function createHash(algorithm: 'sha1' | 'sha256'): Hash {
  return process.getBuiltinModule('node:crypto').createHash(algorithm);
}
/** For bytes that are all at hand, at half the cost. */
export function hashOnce(algorithm: 'sha1' | 'sha256', bytes: Uint8Array): string {
  return process.getBuiltinModule('node:crypto').hash(algorithm, bytes);
}
