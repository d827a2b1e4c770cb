/** Like `Promise.all`, but a failure waits for the others, so that none is still at work when the caller clears up. */
export async function allSettled<T extends readonly unknown[] | []>(
  tasks: T,
): Promise<{ -readonly [K in keyof T]: Awaited<T[K]> }> {
  await Promise.allSettled(tasks);
  return Promise.all(tasks);
}
