/** A program that has its own keys or needs our terminal runs on this machine, whatever the back end. */
import type { Turn } from '../lane/driver.js';
import { isLocal, noteTo, placeOf } from '../sandbox/place.js';
import { confineHere } from '../sandbox/shell.js';

const told = new WeakSet<object>();

/** `work` gets the words to put before the program. `opened` are files of ours that it must be able to write. */
export async function withProgramConfined<T>(
  { workspace, open, recorder }: Pick<Turn, 'workspace' | 'open' | 'recorder'>,
  { name, opened }: { name: string; opened?: readonly string[] },
  work: (within: readonly string[]) => Promise<T>,
): Promise<T> {
  const [{ settings }, place] = [workspace, placeOf(workspace, open.tree)];
  const { within, during } = await confineHere(place, 'program', opened);
  if (!told.has(settings)) {
    told.add(settings);
    if (!isLocal(settings))
      workspace.tell(
        'warning',
        `${name} runs on this machine. Only setup and checks use terminal.backend ${settings.terminal.backend}.`,
      );
    if (!settings.terminal.hasNetwork)
      workspace.tell('warning', `terminal.network is off, so ${name} can reach no model or other server.`);
  }
  return during(
    () => work(within),
    noteTo(place, (text) => recorder.log(text.trim())),
  );
}
