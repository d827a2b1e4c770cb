/** What each back end other than `local` provides. */
import type { Shell } from '../../process/shell.js';
import type { Purpose, ShellPlace } from '../place.js';

/** One place's container or remote folder, while it lasts. */
export interface Backend {
  shell(purpose: Purpose): Shell;
  /** Whether the tree's files are a copy, which lacks the dependencies that the tree has here. */
  isCopy: boolean;
  /** Brings here what was done since the last command. */
  settle(): Promise<void>;
  /** Runs `work` unless `setup` has run, or is running, in this container or folder. With `again`, in any case. */
  setUp(work: () => Promise<void>, again?: boolean): Promise<void>;
  /** Deletes the ignored files that have appeared since `setUp`, where they are not the tree's own files here. */
  clearOutputs(): Promise<void>;
}

/** Stored before anything is started. It holds all that is needed to end it, whatever the settings are by then. */
export interface BackendRecord<Address> {
  version: 1;
  kind: 'docker' | 'singularity' | 'ssh';
  /** Of the container or the remote folder. No two are alike. */
  name: string;
  path: string;
  adminDir?: string;
  commonDir?: string;
  address: Address;
}

export interface Attached extends Omit<Backend, 'setUp'> {
  afterSetUp?(): Promise<void>;
  /** Stops the processes that carry one of these tokens. Returns how many there were. */
  stopLeftovers(tokens: readonly string[]): Promise<number>;
}

export interface BackendKind<Address> {
  /** Throws, in one line, if the engine, the image or the host is missing. */
  probe(workspace: ShellPlace['workspace']): Promise<{ address: Address; description: string }>;
  /** `folder` is for its own files on this machine. */
  create(place: ShellPlace, record: BackendRecord<Address>, folder: string): Promise<void>;
  attach(place: ShellPlace, record: BackendRecord<Address>, folder: string): Attached;
  /** It must also work on one that was half made or half ended. */
  end(place: ShellPlace, record: BackendRecord<Address>, folder: string): Promise<void>;
}
