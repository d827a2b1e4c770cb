/** Which addresses an agent's web tools may reach: public ones, its tree's own ports, and what the user allows. */
import type { LookupAddress } from 'node:dns';
import dns from 'node:dns/promises';
import ipaddr from 'ipaddr.js';

export interface AddressRules {
  /** Each is a name, an address or a range, perhaps with a port: `localhost:3000`, `*.corp.example`, `10.1.0.0/16`. */
  allow: readonly string[];
  /** The first of the tree's ten ports. */
  ownPort?: number;
}

const OWN_PORTS = 10;

export class AddressRefused extends Error {}

type Address = ipaddr.IPv4 | ipaddr.IPv6;

function allows(entry: string, host: string, port: number, address: Address): boolean {
  const rule = entry.toLowerCase().replace(/^https?:\/\/|\/$/g, '');
  const [, name = rule, wanted] =
    /^\[?([^[\]]*?)]?(?::(\d+))?$/.exec(/^[^[]*:.*:/.test(rule) ? `[${rule}]` : rule) ?? [];
  if (wanted && Number(wanted) !== port) return false;
  if (!ipaddr.isValidCIDR(name) && !ipaddr.isValid(name))
    return name.startsWith('*.') ? host.endsWith(name.slice(1)) : host === name;
  const range = ipaddr.parseCIDR(name.includes('/') ? name : `${name}/${name.includes(':') ? 128 : 32}`);
  return range[0].kind() === address.kind() && address.match(range);
}

const isPublic = (address: Address): boolean => address.range() === 'unicast';

export interface Admitted {
  /** The connection must be made to one of these, since a name can resolve to another the next time. */
  addresses: LookupAddress[];
  isPublic: boolean;
}

/** Throws `AddressRefused` unless every address of the host may be reached. */
export async function admit(given: string, port: number, { allow, ownPort }: AddressRules): Promise<Admitted> {
  const host = given.toLowerCase().replace(/^\[|]$|\.$/g, '');
  const addresses = await dns.lookup(host.endsWith('.localhost') ? 'localhost' : host, { all: true });
  const parsed = addresses.map(({ address }) => ipaddr.process(address));
  const isOwn = (address: Address): boolean =>
    address.range() === 'loopback' && ownPort !== undefined && port >= ownPort && port < ownPort + OWN_PORTS;
  const refused = parsed.find(
    (address) => !isPublic(address) && !isOwn(address) && !allow.some((entry) => allows(entry, host, port, address)),
  );
  if (!refused) return { addresses, isPublic: parsed.every(isPublic) };
  const own =
    ownPort === undefined ? '' : ` Your own ports are ${ownPort} to ${ownPort + OWN_PORTS - 1}, on localhost.`;
  throw new AddressRefused(
    `Refused: ${given}:${port} is not a public address${host === String(refused) ? '' : ` (it is ${refused})`}.${own} The user can add it to web.allow.`,
  );
}
