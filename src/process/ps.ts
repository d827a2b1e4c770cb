/** The table of processes where there is no /proc, as on macOS. */
import path from 'node:path';

export interface Listed {
  pid: number;
  parent: number;
  group: number;
  isZombie: boolean;
  /** Unix seconds. */
  start: number;
  /** Its command, and then its environment if that was asked for and the system shows it. */
  text: string;
}

const ROW = /^\s*(\d+)\s+(\d+)\s+(\d+)\s+(\S+)\s+(\w{3} \w{3} +\d+ [\d:]{8} \d{4})\s*(.*)/;

export async function listProcesses({ withEnvironment = false } = {}): Promise<Listed[]> {
  const { execa } = await import('execa');
  const { stdout } = await execa(
    'ps',
    [withEnvironment ? '-axwwE' : '-ax', '-o', 'pid=,ppid=,pgid=,stat=,lstart=,command='],
    {
      // It prints a time with no zone, which must be the same whatever TZ each of our processes has.
      env: { TZ: 'UTC0', LC_ALL: 'C' },
      cwd: path.sep,
      lines: true,
      reject: false,
    },
  );
  return stdout.flatMap((line) => {
    const [, pid, parent, group, state = '', began, text = ''] = ROW.exec(line) ?? [];
    if (!pid) return [];
    const start = Date.parse(`${began} UTC`) / 1000;
    return {
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      isZombie: state.startsWith('Z'),
      start,
      text,
    };
  });
}
