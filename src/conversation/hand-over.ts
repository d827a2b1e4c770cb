import type { OpenSession } from './open-session.js';

/** Has the gateway take a session, and the tree of a new one. If that fails, a new one leaves nothing behind. */
export async function handOverSession<T>(
  { folder, context, session }: OpenSession,
  attach: (created?: { setupMarker?: string }) => Promise<T>,
): Promise<T> {
  if (!folder) return attach();
  try {
    return await folder.handOver((setupMarker) => attach({ setupMarker }));
  } catch (error) {
    context.store.deleteThread(session.thread);
    folder.neverStarted();
    await folder.end();
    throw error;
  }
}
