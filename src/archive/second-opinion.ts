import { hashBlob } from 'isomorphic-git';

/** A SHA-1 blob name by an implementation that shares no code with git or with us. It is given bytes, never a tree. */
export async function blobName(bytes: Uint8Array): Promise<string> {
  return (await hashBlob({ object: bytes })).oid;
}
