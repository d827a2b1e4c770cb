/** Every build puts the thread's program beside its chunks. Whatever runs the source unbuilt must replace this module. */
export const WALK_WORKER_URL: URL = new URL('./walk-worker.js', import.meta.url);
