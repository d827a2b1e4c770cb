import { once } from 'node:events';
import type { AddressInfo, Server } from 'node:net';
import { HermesError, hasCode, messageOf } from './errors.js';

export function checkPort(port: number): void {
  if (port > 65_535) throw new HermesError('usage', `A port is at most 65535, not ${port}.`);
}

export async function listen(server: Server, host: string, port: number, setting = '--port'): Promise<AddressInfo> {
  await once(server.listen(port, host), 'listening').catch((cause: unknown) => {
    const why = hasCode(cause, 'EADDRINUSE') ? 'the port is in use' : messageOf(cause);
    throw new HermesError('failed', `Cannot listen on ${host}:${port}: ${why}.`, {
      hint: `Choose another with ${setting}.`,
      cause,
    });
  });
  return server.address() as AddressInfo;
}
