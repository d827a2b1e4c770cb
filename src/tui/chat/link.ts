/** A terminal's connection to one session in the gateway. */

import { handOverSession } from '../../conversation/hand-over.js';
import type { OpenSession } from '../../conversation/open-session.js';
import type { GatewayClient } from '../../gateway/client.js';
import { ensureGateway, type Program } from '../../gateway/control.js';
import type { Attachment, GatewayEvent } from '../../gateway/protocol.js';
import { RemoteSession } from '../../gateway/remote-session.js';
import type { WorkspaceOptions } from '../../worktree/workspace.js';

export interface Link {
  remote: RemoteSession;
  /** It first hears what has come since the attachment. */
  follow(listener: (event: GatewayEvent) => void): void;
}

export interface Linking extends Pick<WorkspaceOptions, 'onNotice'> {
  program: Program;
  created?: Attachment['created'];
  /** Without one, the gateway is started if need be. */
  client?: GatewayClient;
}

export async function link(open: OpenSession, { program, onNotice, created, client: given }: Linking): Promise<Link> {
  const client = given && !given.isClosed ? given : (await ensureGateway(open.home, program)).client;
  const missed: GatewayEvent[] = [];
  let hear = (event: GatewayEvent): void =>
    void (event.event === 'notice' ? onNotice?.(event.notice) : missed.push(event));
  client.listen((event) => hear(event));
  try {
    const remote = await RemoteSession.attach(client, open, { answers: true, isTerminal: true }, created);
    const follow: Link['follow'] = (listener) => {
      hear = listener;
      for (const event of missed.splice(0)) listener(event);
    };
    return { remote, follow };
  } catch (error) {
    client.close();
    throw error;
  }
}

export const enter = (open: OpenSession, linking: Linking): Promise<Link> =>
  handOverSession(open, (created) => link(open, { ...linking, created }));
